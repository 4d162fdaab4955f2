# SPDX-License-Identifier: GPL-2.0 OR MIT

TESTS += selftests/lab/runner.sh:host selftests/lab/machine.sh selftests/lab/networks.sh:6.12
PACKAGES += iputils-ping procps
