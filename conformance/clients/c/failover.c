// Takes the C client through one crash of the servers. runScenarios in scenarios_test.go reads the output.
#define THREADED
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zookeeper/zookeeper.h>

#define EXPECT(got, want) expect(__LINE__, got, want)
#define OK(call) EXPECT(call, ZOK)
// Waits up to a minute.
#define AWAIT(condition)                                     \
  do {                                                       \
    for (int tries = 6000; tries && !(condition); tries--) { \
      usleep(10000);                                         \
    }                                                        \
    EXPECT(condition, 1);                                    \
  } while (0)

static const char *hosts;
static zhandle_t *zh, *other;
static atomic_int connections, on_data, on_children, on_absent;
static int64_t session;

static void expect(int line, long long got, long long want) {
  if (got != want) {
    fprintf(stderr, "line %d: got %lld, want %lld\n", line, got, want);
    exit(1);
  }
}

static void count_connections(zhandle_t *z, int type, int state, const char *path, void *count) {
  if (type == ZOO_SESSION_EVENT && state == ZOO_CONNECTED_STATE) {
    ++*(atomic_int *)count;
  }
}

static void record_event(zhandle_t *z, int type, int state, const char *path, void *last_type) {
  if (type != ZOO_SESSION_EVENT) {
    *(atomic_int *)last_type = type;
  }
}

static zhandle_t *open_session(atomic_int *count) {
  zhandle_t *z = zookeeper_init(hosts, count_connections, 40000, NULL, count, 0);
  AWAIT(*count > 0);
  return z;
}

static int create(zhandle_t *z, const char *path, int mode) {
  return zoo_create(z, path, "new", 3, &ZOO_OPEN_ACL_UNSAFE, mode, NULL, 0);
}

static struct Stat expect_data(const char *path, const char *want) {
  char data[16] = "";
  int length = sizeof data - 1;
  struct Stat stat;
  OK(zoo_get(zh, path, 0, data, &length, &stat));
  EXPECT(strcmp(data, want), 0);
  return stat;
}

static void calls(void) {
  zh = open_session(&connections);
  OK(create(zh, "/app", ZOO_PERSISTENT));
  EXPECT(create(zh, "/app", ZOO_PERSISTENT), ZNODEEXISTS);
  char name[32];
  struct Stat stat;
  OK(zoo_create2(zh, "/app/job-", NULL, -1, &ZOO_OPEN_ACL_UNSAFE, ZOO_PERSISTENT_SEQUENTIAL, name, sizeof name, &stat));
  EXPECT(strcmp(name, "/app/job-0000000000"), 0);
  EXPECT(stat.dataLength, 0);
  OK(zoo_set(zh, "/app", "one", 3, 0));
  EXPECT(zoo_set(zh, "/app", "two", 3, 0), ZBADVERSION);
  EXPECT(zoo_delete(zh, "/app", -1), ZNOTEMPTY);
  EXPECT(expect_data("/app", "one").numChildren, 1);
}

static void multi(void) {
  zoo_op_t ops[3];
  zoo_op_result_t results[3];
  struct Stat stat;
  zoo_set_op_init(&ops[0], "/app", "two", 3, -1, &stat);
  zoo_check_op_init(&ops[1], "/app", 2);
  zoo_delete_op_init(&ops[2], "/app/job-0000000000", 0);
  OK(zoo_multi(zh, 3, ops, results));
  EXPECT(stat.version, 2);
  EXPECT(zoo_multi(zh, 3, ops, results), ZBADVERSION);
  EXPECT(results[0].err, ZOK);
  EXPECT(results[1].err, ZBADVERSION);
  EXPECT(results[2].err, ZRUNTIMEINCONSISTENCY);
}

static void same_session(void) {
  session = zoo_client_id(zh)->client_id;
  OK(create(zh, "/alive", ZOO_EPHEMERAL));
  OK(zoo_add_auth(zh, "digest", "alice:secret", 12, NULL, NULL));
  OK(zoo_create(zh, "/private", "hers", 4, &ZOO_CREATOR_ALL_ACL, ZOO_PERSISTENT, NULL, 0));
  struct Stat stat;
  struct String_vector children;
  OK(zoo_wexists(zh, "/app", record_event, &on_data, &stat));
  OK(zoo_wget_children(zh, "/app", record_event, &on_children, &children));
  EXPECT(zoo_wexists(zh, "/app/late", record_event, &on_absent, &stat), ZNONODE);

  puts("CRASH");
  EXPECT(getchar(), '\n');
  AWAIT(connections > 1 && zoo_state(zh) == ZOO_CONNECTED_STATE);
  EXPECT(zoo_client_id(zh)->client_id, session);
  EXPECT(expect_data("/app", "two").version, 2);
}

static void digest(void) {
  static atomic_int count;
  other = open_session(&count);
  expect_data("/private", "hers");
  EXPECT(zoo_set(other, "/private", "his", 3, -1), ZNOAUTH);
}

static void watches(void) {
  EXPECT(on_data || on_children || on_absent, 0);
  OK(zoo_set(other, "/app", "three", 5, 2));
  OK(create(other, "/app/late", ZOO_PERSISTENT));
  AWAIT(on_data == ZOO_CHANGED_EVENT);
  AWAIT(on_children == ZOO_CHILD_EVENT);
  AWAIT(on_absent == ZOO_CREATED_EVENT);
}

static void ephemeral(void) {
  static atomic_int on_alive;
  struct Stat stat;
  OK(zoo_wexists(other, "/alive", record_event, &on_alive, &stat));
  EXPECT(stat.ephemeralOwner, session);
  OK(zookeeper_close(zh));
  AWAIT(on_alive == ZOO_DELETED_EVENT);
  OK(zookeeper_close(other));
}

#define STEP(name) name(), puts("PASS " #name)

int main(int argc, char **argv) {
  hosts = argv[1];
  setlinebuf(stdout);
  puts("PLAN calls multi same_session digest watches ephemeral");
  STEP(calls);
  STEP(multi);
  STEP(same_session);
  STEP(digest);
  STEP(watches);
  STEP(ephemeral);
}
