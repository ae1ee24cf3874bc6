# `make install`, `make uninstall` and `make deb`. See docs/installing.md.

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
DEB_FOLDER ?= $(BUILD)

PACKAGING := node/packaging
INSTALLED_PROGRAMS := lapse-server lapse-ctl lapse-lab
MANUAL := $(wildcard docs/*.* docs/examples/*/*.*) proto/README.md
INSTALLED := $(DESTDIR)$(PREFIX)
INSTALLED_CONFIG := $(DESTDIR)$(SYSCONFDIR)/lapse/lapse.conf
FILL_IN := sed -e 's|@PREFIX@|$(PREFIX)|g' -e 's|@SYSCONFDIR@|$(SYSCONFDIR)|g' \
	-e 's|@VERSION@|$(VERSION)|g'
INSTALL_FROM_PIPE := install -D -m 644 /dev/stdin
# lapse@NAME.service is lapse.service with a configuration and folders of its own.
AS_TEMPLATE := -e '/^Description=/s/$$/ (%i)/' -e '/^ExecStart=/s|/lapse\.conf |/%i.conf |' \
	-e '/^\(State\|Working\)Directory=/s|$$|/%i|' -e '/^RuntimeDirectory=/s/$$/-%i/'

.PHONY: install uninstall deb deb-package

install: all
	install -D -t "$(INSTALLED)/bin" $(addprefix $(BUILD)/,$(INSTALLED_PROGRAMS))
	install -D -m 644 -t "$(INSTALLED)/share/doc/lapse" $(wildcard *.md) LICENSE
	for page in $(MANUAL); do \
		install -D -m 644 $$page "$(INSTALLED)/share/doc/lapse/$$page" || exit; done
	install -m 644 LICENSE "$(INSTALLED)/share/doc/lapse/copyright"
	for name in $(INSTALLED_PROGRAMS); do $(FILL_IN) docs/man/$$name.1 | \
		$(INSTALL_FROM_PIPE) "$(INSTALLED)/share/man/man1/$$name.1" || exit; done
	$(FILL_IN) $(PACKAGING)/lapse.service | $(INSTALL_FROM_PIPE) "$(DESTDIR)$(UNITDIR)/lapse.service"
	$(FILL_IN) $(AS_TEMPLATE) $(PACKAGING)/lapse.service | \
		$(INSTALL_FROM_PIPE) "$(DESTDIR)$(UNITDIR)/lapse@.service"
	install -D -m 644 $(PACKAGING)/lapse.sysusers "$(INSTALLED)/lib/sysusers.d/lapse.conf"
	test -e "$(INSTALLED_CONFIG)" || install -D -m 640 docs/lapse.conf "$(INSTALLED_CONFIG)"

# The configuration and the data stay.
uninstall:
	for name in $(INSTALLED_PROGRAMS); do \
		rm -f "$(INSTALLED)/bin/$$name" "$(INSTALLED)/share/man/man1/$$name.1"; done
	rm -f "$(DESTDIR)$(UNITDIR)/lapse.service" "$(DESTDIR)$(UNITDIR)/lapse@.service" \
		"$(INSTALLED)/lib/sysusers.d/lapse.conf"
	rm -rf "$(INSTALLED)/share/doc/lapse"

deb:
	@.ci/install-packages build deb
	@$(MAKE) deb-package

deb-package: all
	@rm -rf $(DEB_FOLDER)/debian
	@$(MAKE) -s -o all install DESTDIR=$(DEB_FOLDER)/debian/lapse PREFIX=/usr SYSCONFDIR=/etc \
		UNITDIR=/lib/systemd/system
	$(PACKAGING)/debian/build $(DEB_FOLDER) $(VERSION)
