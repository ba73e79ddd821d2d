#!/bin/sh
# Greets someone by name.
echo "Helo, $1!"
