# Builds pg_dpp against the PostgreSQL that PG_CONFIG names.
#
#   make && make install && make installcheck
#   make bench      times the workloads in bench/; bench/run lists the variables
#   make dist       packs the last commit as a source tarball
#
# To build outside the source tree, run "make -f /path/to/Makefile" elsewhere.

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)

# PGXS works this out too, but only after the lists below are needed.
override srcdir := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))

# The files that match the given patterns, relative to the source tree.
sources = $(patsubst $(srcdir)/%,%,$(sort $(wildcard $(addprefix $(srcdir)/,$(1)))))

EXTENSION = pg_dpp
MODULE_big = pg_dpp
PGFILEDESC = "pg_dpp - run-time filters for partition pruning and row filtering"
OBJS := $(patsubst %.c,%.o,$(call sources,src/*.c src/*/*.c src/*/*/*.c))
DATA := $(call sources,src/pg_dpp--*.sql)

PG_CPPFLAGS = -I$(srcdir)/include
PG_CFLAGS = -Wno-declaration-after-statement

# Every test depends on "setup" and on nothing else.
TESTS := $(basename $(notdir $(call sources,sql/*.sql)))
REGRESS := $(strip $(filter setup,$(TESTS)) $(filter-out setup,$(TESTS)))
ENCODING = UTF8
NO_LOCALE = 1

# Not every distribution of PostgreSQL ships the isolation tester.
ISOLATION_TESTER := $(wildcard $(dir $(PGXS))../test/isolation/pg_isolation_regress)
SPECS := $(basename $(notdir $(call sources,test/specs/*.spec)))
ISOLATION := $(if $(ISOLATION_TESTER),$(SPECS))
ISOLATION_OPTS = --inputdir=$(srcdir)/test

include $(PGXS)

# Search the source tree for sources only.  With PGXS's VPATH, an outside build
# would link objects left there by a build for another major version.
override VPATH :=
vpath %.c $(srcdir)
vpath %.control $(srcdir)

OBJECT_DIRS := $(sort $(dir $(OBJS)))
OWN_HEADERS := $(wildcard $(srcdir)/include/pg_dpp/*.h $(srcdir)/include/pg_dpp/*/*.h)
$(OBJS) $(OBJS:.o=.bc): $(OWN_HEADERS) | $(OBJECT_DIRS)
$(OBJECT_DIRS):
	$(MKDIR_P) $@

.PHONY: bench dist skip-isolation

installcheck: $(if $(ISOLATION_TESTER),,skip-isolation)
skip-isolation:
	@echo "skipping the isolation tests: this PostgreSQL has no pg_isolation_regress"

bench:
	PG_CONFIG='$(PG_CONFIG)' $(srcdir)/bench/run

RELEASE = $(shell sed -n 's/^  "version": "\(.*\)",$$/\1/p' $(srcdir)/META.json)

dist:
	git -C $(srcdir) archive --prefix=pg_dpp-$(RELEASE)/ -o '$(CURDIR)/pg_dpp-$(RELEASE).tar.gz' HEAD
