# shellcheck shell=bash
# Has the host reboot in a second, so that this step can still be reported as done.
systemd-run --quiet --on-active=1 --timer-property=AccuracySec=100ms systemctl reboot ||
  fail "systemd refused to reboot"
