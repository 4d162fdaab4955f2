# SPDX-License-Identifier: GPL-2.0 OR MIT

TESTS += selftests/packaging/defaults.sh:6.12

.PHONY: test-packages
test-packages: deb
	+@$(SUBMAKE) $(STOCK_KERNELS:%=modules-%)
	@selftests/run -k 6.12 --only installing --args='$(addprefix -t ,$(CASE))' \
		selftests/packaging/installing.sh:host:timeout=3600

HELP += 'test-packages: install the packages, and from source, in a guest with udev and DKMS'
