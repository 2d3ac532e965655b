// Shapes that compilers give OpenSSL's functions. Labels named site_* mark
// where probes belong. SHAPE chooses the writers.
	.intel_syntax noprefix
	.text

#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

inner:	ret

// The arguments move before the first emulated instruction, and the result is
// final at the stack protector's branch.
FUNCTION(SSL_read)
	endbr64
	sub	rsp, 24
	mov	[rsp + 8], rsi
	lea	rcx, [rdi + 64]
	mov	r8d, edx
	xor	edi, edi
	xor	esi, esi
	xor	edx, edx
site_read_enter:
	call	inner
	mov	esi, eax
	xor	eax, eax
	cmp	rdx, fs:40
site_read_exit:
	jne	1f
	mov	eax, esi
	add	rsp, 24
	ret
1:	call	abort@PLT
END(SSL_read)

#if SHAPE == 1 // Wrappers, by a tail call through the PLT and by a call.
FUNCTION(SSL_write)
	sub	rsp, 8
	mov	rcx, rsp
	call	SSL_write_ex@PLT
	pop	rax
	ret
END(SSL_write)

FUNCTION(SSL_write_ex)
	mov	r8, rcx
	jmp	SSL_write_ex2@PLT
END(SSL_write_ex)

FUNCTION(SSL_write_ex2)
site_write_enter:
	push	rbx
	call	inner
	pop	rbx
site_write_exit:
	ret
END(SSL_write_ex2)

#elif SHAPE == 2 // The buffer is lost at once, and the result changes after the last branch.
FUNCTION(SSL_write)
site_write_enter:
	add	rsi, [rdi]
	call	inner
	test	eax, eax
	js	1f
	jmp	1f
1:	cmovg	eax, edx
site_write_exit:
	ret
END(SSL_write)

#elif SHAPE == 3 // Only a switch leads to the second return.
FUNCTION(SSL_write)
site_write_enter:
	push	rbx
	test	edx, edx
	js	1f
	jmp	rax
1:	pop	rbx
site_write_exit:
	ret
	xor	eax, eax
	pop	rbx
site_write_exit_2:
	ret
END(SSL_write)

#elif SHAPE == 4 // It returns through a function that is not known.
FUNCTION(SSL_write)
	jmp	[rdi + 8]
END(SSL_write)

#elif SHAPE == 5 // Its entry runs more than once.
FUNCTION(SSL_write)
1:	dec	ecx
	jnz	1b
	ret
END(SSL_write)
#endif

	.section .note.GNU-stack, "", @progbits
