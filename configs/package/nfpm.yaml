# This describes the .deb and the .rpm. dist.sh runs nfpm in an unpacked tarball, and puts the other files in ../package.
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
  - { src: systemd/zabkeeper-backup.service, dst: /usr/lib/systemd/system/zabkeeper-backup.service }
  - { src: systemd/zabkeeper-backup.timer, dst: /usr/lib/systemd/system/zabkeeper-backup.timer }
  - { src: systemd/in-place.conf, dst: /usr/share/zabkeeper/in-place.conf }

  # Only the server's group can read the passwords in this directory. It can also write there, because a reconfig rewrites zoo.cfg.
  - { dst: /etc/zabkeeper, type: dir, file_info: { mode: 0770, group: zabkeeper } }
  - { src: ../package/zoo.cfg, dst: /etc/zabkeeper/zoo.cfg, type: config|noreplace }
  # systemd reads this file as root, so it is kept outside the directory that the server can write.
  - { src: ../package/environment, dst: /etc/default/zabkeeper, type: config|noreplace, file_info: { mode: 0600 } }
  # The data survives removal of the package, because dpkg and rpm remove only empty directories.
  - { dst: /var/lib/zabkeeper, type: dir, file_info: { mode: 0750, owner: zabkeeper, group: zabkeeper } }

  - { src: completions/zabkeeper.bash, dst: /usr/share/bash-completion/completions/zabkeeper }
  - { src: completions/zabkeeper.fish, dst: /usr/share/fish/vendor_completions.d/zabkeeper.fish }
  - { src: completions/zabkeeper.zsh, dst: /usr/share/zsh/vendor-completions/_zabkeeper, packager: deb }
  - { src: completions/zabkeeper.zsh, dst: /usr/share/zsh/site-functions/_zabkeeper, packager: rpm }

  - { dst: /usr/share/zabkeeper, type: dir }
  - { dst: /usr/share/doc/zabkeeper, type: dir }
  - { src: docs, dst: /usr/share/doc/zabkeeper/docs, type: tree }
  # The manual links to the files in these two directories.
  - { src: configs, dst: /usr/share/doc/zabkeeper/configs, type: tree }
  - { src: conformance, dst: /usr/share/doc/zabkeeper/conformance, type: tree }
  - { src: LICENSES, dst: /usr/share/doc/zabkeeper/LICENSES }

  - { src: ../package/copyright, dst: /usr/share/doc/zabkeeper/copyright, packager: deb }
  - { src: ../package/changelog.gz, dst: /usr/share/doc/zabkeeper/changelog.gz, packager: deb }
  - { src: ../package/lintian-overrides, dst: /usr/share/lintian/overrides/zabkeeper, packager: deb }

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
  buildhost: localhost # The real host name would make builds differ between machines.
