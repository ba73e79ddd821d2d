#!/usr/bin/env bash
# Prints the metres of rope that a climb of the given height needs.
height=${1:?usage: rope.sh HEIGHT}
knots=5
echo $((height + knots))
