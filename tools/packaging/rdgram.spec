# SPDX-License-Identifier: GPL-2.0 OR MIT
# "make rpm" defines rdgram_version.

Name:		rdgram
Version:	%{rdgram_version}
Release:	1%{?dist}
Summary:	Reliable datagrams over Ethernet and RDMA (command)
License:	GPL-2.0-only OR MIT
Source0:	rdgram-%{version}.tar.gz
BuildRequires:	gcc make pkgconfig(jansson) pkgconfig(libibverbs) pkgconfig(libfabric)
BuildRequires:	pkgconfig(libnl-genl-3.0) pkgconfig(libnl-route-3.0) valgrind-devel
Requires:	librdgram%{?_isa} = %{version}-%{release}
Recommends:	rdgram-dkms

%global debug_package %{nil}
%global about rdgram gives processes reliable datagram endpoints and completion queues.
%global dkms_module -m rdgram -v %{version} --rpm_safe_upgrade

%description
%{about}
This package has the command that sends files, measures a path and shows why a
job is stuck, with the manual and a Wireshark dissector.

%package dkms
Summary:	Reliable datagrams over Ethernet and RDMA (kernel modules)
BuildArch:	noarch
Requires:	dkms gcc make
Requires(pre):	shadow-utils
Requires(post):	dkms
Requires(preun): dkms

%description dkms
%{about}
This package has the source of the modules, which DKMS builds for each kernel
that has its headers installed, and the udev rule that gives the device to the
group rdgram.

%package -n librdgram
Summary:	Reliable datagrams over Ethernet and RDMA (library)

%description -n librdgram
%{about}
This package has the shared library.

%package -n librdgram-devel
Summary:	Reliable datagrams over Ethernet and RDMA (development files)
Requires:	librdgram%{?_isa} = %{version}-%{release}

%description -n librdgram-devel
%{about}
This package has the headers, the static library, the pkg-config file, the
examples and the manual pages of the library.

%package -n libfabric-rdgram
Summary:	Reliable datagrams over Ethernet and RDMA (libfabric provider)
Requires:	librdgram%{?_isa} = %{version}-%{release}
Recommends:	rdgram-dkms

%description -n libfabric-rdgram
%{about}
This package has the provider that lets Open MPI and other libfabric programs
run on rdgram unchanged.

%prep
%setup -q

%build
%set_build_flags
%make_build user RPATH=

%install
make install-user install-config install-dkms DESTDIR=%{buildroot} PREFIX=%{_prefix} \
	LIBDIR=%{_libdir} FABRICDIR=%{_libdir}/libfabric RPATH=

%pre dkms
getent group rdgram >/dev/null || groupadd --system rdgram

%post dkms
[ ! -e /run/udev/control ] || udevadm control --reload || :
dkms add %{dkms_module} || :
# DKMS skips a kernel that is too old, and says why another's build failed.
for headers in /lib/modules/*/build/Makefile; do
	[ ! -e "$headers" ] ||
		dkms install %{dkms_module} -k "$(basename "${headers%%/build/Makefile}")" || :
done

%preun dkms
dkms remove %{dkms_module} --all || :
# An upgrade leaves the loaded modules, and the jobs that use them, alone.
if [ "$1" = 0 ]; then
	for module in rdgram_rdma rdgram; do
		[ ! -e /sys/module/$module ] || rmmod $module ||
			echo "$module is in use, and stays loaded until the next boot." >&2
	done
fi

%files
%doc README.md Documentation/*.md Documentation/*.svg
%{_bindir}/rdgram
%{_datadir}/bash-completion/completions/rdgram
%{_datadir}/rdgram
%{_mandir}/man1/*
%{_mandir}/man7/*

%files dkms
%license LICENSE
%config(noreplace) %{_sysconfdir}/modprobe.d/rdgram.conf
%{_prefix}/lib/modules-load.d/rdgram.conf
%{_prefix}/lib/sysusers.d/rdgram.conf
%{_prefix}/lib/udev/rules.d/60-rdgram.rules
%{_prefix}/src/rdgram-%{version}

%files -n librdgram
%license LICENSE
%{_libdir}/librdgram.so.1*

%files -n librdgram-devel
%doc tools/examples/*.c tools/examples/*.py
%{_includedir}/rdgram.h
%{_includedir}/linux/rdgram*.h
%{_libdir}/librdgram.a
%{_libdir}/librdgram.so
%{_libdir}/pkgconfig/rdgram.pc
%{_mandir}/man3/*

%files -n libfabric-rdgram
%{_libdir}/libfabric/librdgram-fi.so
