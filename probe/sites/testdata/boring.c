// The outline of BoringSSL's SSL_read, SSL_peek and SSL_write. Macros leave
// parts out or repeat them.
#include <string.h>

struct state {
	char randoms[128], *data;
	size_t size;
};

struct ssl {
	const struct method { int (*write)(struct ssl *, int *, size_t *, const void *, size_t); } *method;
	long quic, ready;
	struct state *s3;
};

void put_error(int library, int reason, const char *file);
#define FAIL_IF(condition, reason) \
	if (condition) \
		return put_error(16, reason, "vendor/ssl/ssl_lib.cc"), -1
#define LOCAL static __attribute__((used, noipa, aligned(16))) int

LOCAL read_records(struct ssl *ssl)
{
	FAIL_IF(!ssl->ready, 226);
	FAIL_IF(ssl->ready < 0, 215);
	return ssl->s3->size;
}

#define READER(name, advances) \
	LOCAL name(struct ssl *ssl, void *buf, int num) \
	{ \
		FAIL_IF(ssl->quic, 66); \
		if (read_records(ssl) <= 0) \
			return -1; \
		memcpy(buf, ssl->s3->data, num); \
		if (advances) \
			ssl->s3->data += num; \
		return num; \
	}

READER(ssl_peek, 0)
#if READERS > 0
READER(ssl_read, 1)
#endif
#if READERS > 1
READER(ssl_rival, 1)
#endif

LOCAL ssl_write(struct ssl *ssl, const void *buf, int num)
{
	int again;
	size_t written;

	FAIL_IF(ssl->quic, 66);
	FAIL_IF(!ssl->ready, 226);
	FAIL_IF(ssl->ready < 0, 215);
	FAIL_IF(num < 0, 111);
	return ssl->method->write(ssl, &again, &written, buf, num) > 0 ? written : -1;
}

// Files with little code are not searched.
asm(".text; .fill 300000, 1, 0xcc");
