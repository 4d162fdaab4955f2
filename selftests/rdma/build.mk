# SPDX-License-Identifier: GPL-2.0 OR MIT

TESTS += selftests/rdma/devices.sh:rdma:6.1:6.12
PACKAGES += jq
