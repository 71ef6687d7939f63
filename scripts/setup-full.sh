#!/usr/bin/env bash
# Installs, on Debian or Ubuntu, the programs that the full tests drive. A test whose program is missing is skipped.
set -euo pipefail
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi; }

wanted=()
command -v chromium >/dev/null || command -v google-chrome >/dev/null || wanted+=(chromium)
command -v curl >/dev/null || wanted+=(curl)
/usr/bin/python3 -c 'import ensurepip' 2>/dev/null || wanted+=(python3-venv)
if [ ${#wanted[@]} -gt 0 ]; then
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${wanted[@]}"
fi

# Kept apart from mwk's own packages: one server needs TypeScript 5, whose `tsc` would displace the compiler's.
cache="$(dirname "$0")/../node_modules/.cache"
npm install --silent --no-audit --no-fund --prefix "$cache/language-servers" \
  typescript@5 typescript-language-server@5 pyright@1
# The conformance suite needs Node 22.
npm install --silent --no-audit --no-fund --prefix "$cache/mcp-servers" \
  node@22 @modelcontextprotocol/{conformance@0.1,server-everything,server-filesystem,server-memory}
python3 -m venv "$(realpath "$cache")/mcp-python"
"$cache/mcp-python/bin/pip" install -q mcp-server-time
