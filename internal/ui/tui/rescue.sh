# Waits for belay's crash report, or its death, on descriptor 3.
trap '' HUP INT QUIT TERM TTOU
read -r line <&3
stty icanon echo isig iexten icrnl ixon opost
# Cursor on; bracketed paste, focus reports and extended keys off.
printf '\033[?25h\033[?2004l\033[?1004l\033[>4m\033[<1u'
while read -r line <&3; do :; done
