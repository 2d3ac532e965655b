#!/usr/bin/env bash
# The MCP SDK of the 2026-07-28 revision, vector database clients, and NATS.
. "$(dirname "$0")/../lib.sh"

apt_install_server nats-server
npm_install mcp --omit=optional --legacy-peer-deps @modelcontextprotocol/client@2.6.0 @modelcontextprotocol/server@2.6.0 nats@2.29.3 zod@4 \
	@qdrant/js-client-rest@1.15 @pinecone-database/pinecone@6 weaviate-ts-client@2.2.0 graphql@16 chromadb@3.5.0
