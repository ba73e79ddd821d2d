#!/usr/bin/env bash
# A practice MCP server: JSON-RPC on stdin and stdout, one message a line.
# Its weather is made up, and it reaches nothing.

tools='[
{"name":"forecast","description":"The forecast for the crag.","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},
{"name":"book_hut","description":"Books a bunk in the hut for tonight.","inputSchema":{"type":"object"}}]'

text() { printf '"result":{"content":[{"type":"text","text":"%s"}]}' "$1"; }

while IFS= read -r line; do
  id='"id": ?([0-9]+|"[^"]*")'
  [[ $line =~ $id ]] || continue # a notification
  id=${BASH_REMATCH[1]}
  case $line in
    *'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"weather","version":"1"}}' ;;
    *'"tools/list"'*) reply="\"result\":{\"tools\":${tools//$'\n'/}}" ;;
    *'"tools/call"'*'"forecast"'*) reply=$(text 'Dry rock until two, then thunder from the west. Start early.') ;;
    *'"tools/call"'*'"book_hut"'*) reply=$(text 'Bunk 7 is yours. Bring earplugs.') ;;
    *'"ping"'*) reply='"result":{}' ;;
    *) reply='"error":{"code":-32601,"message":"no such method"}' ;;
  esac
  printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$reply"
done
