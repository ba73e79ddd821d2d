package policy

const appleDirs = ` /System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple /Library/Developer
	/Library/Frameworks /Library/Java /Library/Preferences /Applications /var/select /var/db/timezone /var/db/dyld /var/db/xcode_select_link`
