// Built as a second file of a program, as shared libraries, and in every language that the header
// supports. The header comes first, so that it can lean on nothing.
#include <warpsight/probe.h>

warpsight_probe_entry *library_record(double level);

warpsight_probe_entry *library_record(double level) {
  warpsight_probe_entry *calls =
      warpsight_probe_register("calls", WARPSIGHT_COUNTER, NULL, NULL, 0);
  warpsight_add(calls, 1);
  warpsight_set(warpsight_probe_register("level", WARPSIGHT_GAUGE, NULL, NULL, 0), level);
  return calls;
}
