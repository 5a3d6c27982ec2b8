# make        libamgxsh.so, the libamgsrv.so that it loads, and their headers, in build/; they need neither CUDA nor MPI
# make test   builds and runs everything

include ../capi/library.mk

VERSION ?= $(shell git describe --tags --match 'v*' --always 2>/dev/null)
SHIM = $(BUILD)/libamgxsh.so
AMGX_HEADERS = $(addprefix $(BUILD)/,amgx_c.h amgx_config.h)

all: $(SHIM)

# This file changes only with the version, which is compiled in.
$(BUILD)/version: always
	@mkdir -p $(BUILD)
	@echo '$(VERSION)' | cmp -s - $@ || echo '$(VERSION)' > $@

$(SHIM): $(BUILD)/version $(wildcard shim/* $(CAPI)/shim/*) $(CAPI)/libamgsrv/amgx.h $(HEADERS) $(AMGX_HEADERS)
	$(CC) $(CFLAGS) -shared -fPIC -fvisibility=hidden -Wl,-soname,libamgxsh.so -DVERSION='"$(VERSION)"' \
		$(OURS) -I$(CAPI)/libamgsrv -I$(CAPI)/shim shim/*.c -o $@ $(LDFLAGS) -ldl -lm -pthread

$(BUILD)/check_serial: testdata/check_serial.c testdata/client.h $(SHIM) | library
	$(CC) $(CFLAGS) $(OURS) $< -o $@ $(LDFLAGS) -lamgxsh -ldl -lm

$(BUILD)/check_ranks: testdata/check_ranks.c testdata/client.h $(SHIM) | library
	$(MPICC) $(CFLAGS) $(OURS) $< -o $@ $(LDFLAGS) -lamgxsh -ldl -lm
