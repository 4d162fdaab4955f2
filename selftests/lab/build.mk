# SPDX-License-Identifier: GPL-2.0 OR MIT

TESTS += selftests/lab/runner.sh:host
PACKAGES += iputils-ping procps
