# Read by scripts/release.sh, from the directory that holds one platform's files.
name: belay
arch: ${GOARCH}
version: ${VERSION}
section: devel
maintainer: The belay maintainers <maintainers@belay.invalid>
description: A terminal coding agent that treats its model as untrusted
license: Apache-2.0
depends: [bash, ca-certificates]
recommends: [git, python3]
contents:
  - { src: belay, dst: /usr/bin/belay }
  - { src: man/*.gz, dst: /usr/share/man/man1/ }
  - { src: completions/belay.bash, dst: /usr/share/bash-completion/completions/belay }
  - { src: completions/_belay, dst: /usr/share/zsh/vendor-completions/_belay }
  - { src: completions/belay.fish, dst: /usr/share/fish/vendor_completions.d/belay.fish }
  - { src: packaging/apparmor, dst: /usr/share/belay/apparmor.d/belay }
  - { src: LICENSE, dst: /usr/share/doc/belay/copyright }
  - { src: "*.md", dst: /usr/share/doc/belay/ }
  - { src: docs, dst: /usr/share/doc/belay/docs, type: tree }
scripts:
  postinstall: packaging/postinst
  preremove: packaging/prerm
