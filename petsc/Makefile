# make            both libraries and their headers, in build/
# make library    only libamgsrv.so, which needs neither PETSc nor MPI
# make examples   the programs of examples/
# make test       builds and runs everything
#
# PETSc is the one that pkg-config finds, or the one under PETSC_DIR and PETSC_ARCH.

BUILD ?= build
GO ?= go
MPICC ?= mpicc
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -Wall -Wextra
GO_LDFLAGS ?= -s -w

ifdef PETSC_DIR
export PKG_CONFIG_PATH := $(PETSC_DIR)/$(PETSC_ARCH)/lib/pkgconfig:$(PKG_CONFIG_PATH)
endif
PETSC = PKG_CONFIG_PATH='$(PKG_CONFIG_PATH)' $(PKG_CONFIG) PETSc
PETSC_CFLAGS = $(patsubst -I%,-isystem %,$(shell $(PETSC) --cflags))
PETSC_LIBS = $(shell $(PETSC) --libs) -Wl,-rpath,$(shell $(PETSC) --variable=libdir) -lm
OURS = -I$(BUILD) -L$(BUILD) -Wl,-rpath,'$$ORIGIN'

HEADERS = $(addprefix $(BUILD)/,amgsrv.h amgsrv_mpi.h amgsrv_petsc.h)
SHIM = $(BUILD)/libamgsrv_petsc.so

.PHONY: all library examples test clean have-petsc always
all: library $(SHIM)
library: $(BUILD)/libamgsrv.so $(HEADERS)
examples: $(addprefix $(BUILD)/,poisson timeloop plain plain_mpi)

test: all examples
	CI=true $(GO) test -count=1 .

clean:
	rm -rf $(BUILD)

have-petsc:
	@$(PETSC) --exists || { echo 'pkg-config finds no PETSc: install libpetsc-real-dev, set PETSC_DIR, or run "make library"' >&2; false; }

$(BUILD)/%.h: include/%.h
	@mkdir -p $(BUILD)
	cp $< $@

# Go knows what is out of date. NVML's bindings leave symbols undefined, so they stay out. Go also
# writes a header of its own beside the library.
$(BUILD)/libamgsrv.so: always
	CGO_ENABLED=1 $(GO) build -buildmode=c-shared -tags nonvml -o $@ \
		-ldflags '$(GO_LDFLAGS) -extldflags "-Wl,-soname,libamgsrv.so -Wl,--version-script,$(CURDIR)/libamgsrv/exports.map"' ./libamgsrv
	@rm -f $(BUILD)/libamgsrv.h

$(SHIM): $(wildcard shim/*) $(HEADERS) | have-petsc
	$(MPICC) $(CFLAGS) -shared -fPIC -Wl,-soname,libamgsrv_petsc.so -Wl,--version-script,shim/exports.map \
		$(OURS) $(PETSC_CFLAGS) shim/*.c -o $@ $(LDFLAGS) $(PETSC_LIBS) -ldl

$(BUILD)/plain: examples/plain.c examples/gpu.h $(HEADERS) | library
	$(CC) $(CFLAGS) $(OURS) $< -o $@ $(LDFLAGS) -lamgsrv -ldl -lm

$(BUILD)/plain_mpi: examples/plain.c examples/gpu.h $(HEADERS) | library
	$(MPICC) $(CFLAGS) -DWITH_MPI $(OURS) $< -o $@ $(LDFLAGS) -lamgsrv -ldl -lm

$(BUILD)/check_api: testdata/check_api.c testdata/check.h examples/gpu.h $(HEADERS) | library
	$(MPICC) $(CFLAGS) $(OURS) $< -o $@ $(LDFLAGS) -lamgsrv -ldl -lm

vpath %.c examples testdata
$(BUILD)/%: %.c $(SHIM) | library
	$(MPICC) $(CFLAGS) $(OURS) $(PETSC_CFLAGS) $< -o $@ $(LDFLAGS) -lamgsrv_petsc $(PETSC_LIBS) -ldl

# A PETSc program that knows nothing of amgsrv: make unchanged SOURCE=path/app.c
.PHONY: unchanged
unchanged: all
	$(MPICC) -O2 $(PETSC_CFLAGS) $(SOURCE) -o $(BUILD)/$(basename $(notdir $(SOURCE))) $(LDFLAGS) $(PETSC_LIBS)
