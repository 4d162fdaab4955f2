# SPDX-License-Identifier: GPL-2.0 OR MIT
# Installing, and Debian and RPM packages. Documentation/install.md is the manual.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
SYSCONFDIR ?= /etc

# udev, systemd and libfabric each search fixed directories, whatever our prefix.
ifneq ($(filter /usr /usr/local,$(PREFIX:/=)),)
SYSTEMDIR ?= $(PREFIX)/lib
FABRICDIR ?= $(shell $(PKG_CONFIG) --variable=libdir libfabric)/libfabric
else
SYSTEMDIR ?= $(SYSCONFDIR)
FABRICDIR ?= $(LIBDIR)/libfabric
endif
MODULEDIR ?= /lib/modules/$(KRELEASE)/updates

install_files = $(Q)$(foreach name,DESTDIR PREFIX BINDIR LIBDIR INCLUDEDIR DATADIR SYSCONFDIR \
	SYSTEMDIR FABRICDIR MODULEDIR KBUILD_DIR VERSION,$(name)='$($(name))') \
	tools/packaging/install

.PHONY: install install-user install-modules install-config install-dkms uninstall deb rpm
install: install-user install-modules

install-user: user
	$(install_files) add user

install-modules: host-modules install-config
	$(install_files) add modules

install-config:
	$(install_files) add config

install-dkms:
	$(install_files) add dkms_source

uninstall:
	$(install_files) remove modules config user

deb: packages
	@tools/vm/need debhelper dh-dkms dpkg-dev
	$(Q)tools/packaging/build-debs

rpm:
	$(Q)tools/packaging/build-rpms

HELP += 'install: build and install everything (DESTDIR, PREFIX, KDIR)' \
	'install-user: install all but the modules and their configuration' \
	'uninstall: remove what install added' \
	'deb: build Debian packages in build/deb' \
	'rpm: build RPM packages in build/rpm'
