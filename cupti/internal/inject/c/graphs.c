// Describes each graph when it is instantiated, which is the last moment it is sure to exist, and
// remembers the description under the ids that its records may carry.
#include "inject.h"

#include <stdlib.h>

enum { MAX_NODES = 8192, SETS = 4096, WAYS = 4 };

// Entries outlive their graphs, since records come late; the least recently used gives way.
static struct known {
  uint32_t id, shape;
  uint64_t used;
} table[SETS][WAYS];
static uint64_t uses;

static struct known *find_locked(uint32_t id) {
  struct known *set = table[id % SETS], *oldest = set;
  for (struct known *k = set; k < set + WAYS; k++) {
    if (k->id == id) return k;
    if (k->used < oldest->used) oldest = k;
  }
  return oldest;
}

uint32_t graphs_shape_locked(uint32_t id) {
  struct known *k = find_locked(id);
  if (k->id != id) return 0;
  k->used = ++uses;
  return k->shape;
}

static void remember(int (*get_id)(void *, uint32_t *), void *handle, uint32_t shape) {
  uint32_t id;
  if (!get_id || !handle || get_id(handle, &id)) return;
  segment_lock();
  *find_locked(id) = (struct known){id, shape, ++uses};
  segment_unlock();
}

static const char *name_of_kernel(void *node) {
  struct kernel_node k = {0};
  const char *name = NULL;
  if (!driver.kernel_node || driver.kernel_node(node, &k)) return NULL;
  if (k.function && driver.function_name && !driver.function_name(&name, k.function)) return name;
  // The function field may hold a kernel handle too.
  void *kernel = k.kernel ? k.kernel : k.function;
  if (kernel && driver.kernel_name && !driver.kernel_name(&name, kernel)) return name;
  return NULL;
}

static bool describe_node(void *node, struct shape_row *row) {
  *row = (struct shape_row){.count = 1};
  if (driver.node_type(node, &row->node_type)) return false;
  if (row->node_type != NODE_KERNEL) return true;
  const char *name = name_of_kernel(node);
  segment_lock();
  row->name = catalog_name_locked(name);
  segment_unlock();
  return row->name != 0;
}

static int compare_rows(const void *left, const void *right) {
  const struct shape_row *a = left, *b = right;
  if (a->node_type != b->node_type) return a->node_type < b->node_type ? -1 : 1;
  return (a->name > b->name) - (a->name < b->name);
}

// Sorts and merges equal rows, so that graphs with the same nodes share one catalog entry.
static size_t fold(struct shape_row *rows, size_t count) {
  qsort(rows, count, sizeof *rows, compare_rows);
  size_t kept = 0;
  for (size_t i = 0; i < count; i++) {
    if (kept && !compare_rows(&rows[kept - 1], &rows[i])) {
      rows[kept - 1].count++;
    } else {
      rows[kept++] = rows[i];
    }
  }
  return kept;
}

// rows has room for one more than nodes.
static uint32_t shape_of_nodes(void *graph, size_t total, void **nodes, struct shape_row *rows,
                               size_t room) {
  size_t count = room;
  if (driver.graph_nodes(graph, nodes, &count)) return 0;
  if (count > room) count = room;
  for (size_t i = 0; i < count; i++)
    if (!describe_node(nodes[i], &rows[i])) return 0;
  if (total > room)
    rows[count++] = (struct shape_row){NODE_NOT_INSPECTED, 0, (uint32_t)(total - room)};
  return catalog_add(ENTRY_SHAPE, rows, fold(rows, count) * sizeof *rows);
}

static uint32_t shape_of(void *graph) {
  size_t total = 0;
  if (!driver.graph_nodes || !driver.node_type) return 0;
  if (driver.graph_nodes(graph, NULL, &total) || !total) return 0;
  size_t count = total < MAX_NODES ? total : MAX_NODES;
  void **nodes = malloc(count * sizeof *nodes);
  struct shape_row *rows = malloc((count + 1) * sizeof *rows);
  uint32_t shape = nodes && rows ? shape_of_nodes(graph, total, nodes, rows, count) : 0;
  free(nodes);
  free(rows);
  return shape;
}

void graphs_describe(const struct graph_data *data) {
  static _Thread_local bool walking;  // the driver may call back while we are in it
  if (walking || !data || !data->graph) return;
  walking = true;
  uint32_t shape = shape_of(data->graph);
  // Releases differ on which of the two ids a record carries.
  remember(cupti.graph_id, data->graph, shape);
  remember(cupti.executable_id, data->executable, shape);
  walking = false;
}
