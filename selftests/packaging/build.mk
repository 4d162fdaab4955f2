# SPDX-License-Identifier: GPL-2.0 OR MIT

TESTS += selftests/packaging/defaults.sh:stock \
	 $(patsubst %,selftests/packaging/%.sh:host:timeout=900,building rpms)
PACKAGES += rpm

.PHONY: test-packages
test-packages: deb
	+@$(SUBMAKE) modules-6.1 modules-6.12 modules-7.3
	@selftests/run -r host::all --only installing --args='$(addprefix -t ,$(CASE))' \
		selftests/packaging/installing.sh:host:timeout=3600

HELP += 'test-packages: install the packages, and from source, in a guest with udev and DKMS'
