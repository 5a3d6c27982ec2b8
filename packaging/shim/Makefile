# Builds libamgsrv_petsc.so beside libamgsrv.so, in an unpacked release.
#
# PETSc is the one that pkg-config finds, or the one under PETSC_DIR and PETSC_ARCH.

PREFIX ?= ../../..
MPICC ?= mpicc
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2

PETSC = PKG_CONFIG_PATH='$(if $(PETSC_DIR),$(PETSC_DIR)/$(PETSC_ARCH)/lib/pkgconfig:)$(PKG_CONFIG_PATH)' $(PKG_CONFIG) PETSc

$(PREFIX)/lib/libamgsrv_petsc.so: $(wildcard *.c *.h) exports.map
	@$(PETSC) --exists || { echo 'pkg-config finds no PETSc: install libpetsc-real-dev, or set PETSC_DIR' >&2; false; }
	$(MPICC) $(CFLAGS) -shared -fPIC -Wl,-soname,libamgsrv_petsc.so -Wl,--version-script,exports.map -I$(PREFIX)/include \
		$$($(PETSC) --cflags) *.c -o $@ $(LDFLAGS) $$($(PETSC) --libs) -Wl,-rpath,$$($(PETSC) --variable=libdir) -lm -ldl
