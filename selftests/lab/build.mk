# SPDX-License-Identifier: GPL-2.0 OR MIT

TESTS += selftests/lab/runner.sh:host selftests/lab/machine.sh selftests/lab/networks.sh:stock
PACKAGES += iputils-ping procps
