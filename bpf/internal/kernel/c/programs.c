// All programs are one object, since they share their maps.
#include "calls.h"
#include "sched.h"
#include "tree.h"

// The kernel lets only programs under a GPL-compatible licence read its structures.
char program_licence[] SEC("license") = "Dual BSD/GPL";

// Puts the constants that Go needs into the object's type information.
struct {
  enum cookie cookie;
  enum loss loss;
  enum topic topic;
} constants;
