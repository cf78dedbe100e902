# The .deb and the .rpm. dist.sh runs nfpm in an unpacked tarball, beside a directory package with the rest.
name: zabkeeper
version: ${VERSION}
arch: ${GOARCH}
section: net
priority: optional
maintainer: ${MAINTAINER}
license: Apache-2.0
description: |-
  Drop-in replacement for the Apache ZooKeeper server
  ZabKeeper has ZooKeeper 3.9's client protocol, peer protocol and files, so
  a live ensemble can be swapped one server at a time, and swapped back.

contents:
  - { src: bin/zabkeeper, dst: /usr/bin/zabkeeper }
  - { src: bin/zkServer.sh, dst: /usr/share/zabkeeper/zkServer.sh }
  - { src: systemd/zabkeeper.service, dst: /usr/lib/systemd/system/zabkeeper.service }
  - { src: systemd/in-place.conf, dst: /usr/share/zabkeeper/in-place.conf }

  # Only the server's group can read the passwords in here. It can also write, as a reconfig has to.
  - { dst: /etc/zabkeeper, type: dir, file_info: { mode: 0770, group: zabkeeper } }
  - { src: ../package/zoo.cfg, dst: /etc/zabkeeper/zoo.cfg, type: config|noreplace }
  # systemd reads this as root, so it is where the server cannot change it.
  - { src: ../package/environment, dst: /etc/default/zabkeeper, type: config|noreplace, file_info: { mode: 0600 } }
  # Neither dpkg nor rpm removes a directory that has something in it.
  - { dst: /var/lib/zabkeeper, type: dir, file_info: { mode: 0750, owner: zabkeeper, group: zabkeeper } }

  - { src: completions/zabkeeper.bash, dst: /usr/share/bash-completion/completions/zabkeeper }
  - { src: completions/zabkeeper.fish, dst: /usr/share/fish/vendor_completions.d/zabkeeper.fish }
  - { src: completions/zabkeeper.zsh, dst: /usr/share/zsh/vendor-completions/_zabkeeper, packager: deb }
  - { src: completions/zabkeeper.zsh, dst: /usr/share/zsh/site-functions/_zabkeeper, packager: rpm }

  - { dst: /usr/share/zabkeeper, type: dir }
  - { src: docs, dst: /usr/share/doc/zabkeeper, type: tree }
  - { src: LICENSES, dst: /usr/share/doc/zabkeeper/copyright }

scripts:
  preinstall: ../package/preinstall.sh
  postinstall: ../package/reload.sh
  preremove: ../package/preremove.sh
  postremove: ../package/reload.sh

overrides:
  deb:
    depends: [passwd]
  rpm:
    depends: [/usr/sbin/useradd]

rpm:
  buildhost: localhost # The real one would make every build differ.
