#!/usr/bin/env bash
cd "$(dirname "$0")" || exit
status=0
expect() {
  got=$(bash rope.sh "$1")
  if [ "$got" = "$2" ]; then
    echo "ok    a $1 m climb needs $2 m"
  else
    echo "FAIL  a $1 m climb needs $2 m, but rope.sh says $got"
    status=1
  fi
}
expect 0 5
expect 12 29
expect 30 65
exit $status
