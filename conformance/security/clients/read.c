// Reads /secret with the C client. Its arguments: the address, and a digest credential.
#define THREADED
#include <stdio.h>
#include <string.h>
#include <zookeeper/zookeeper.h>

int main(int argc, char **argv) {
  zhandle_t *zh = argc == 3 ? zookeeper_init(argv[1], NULL, 20000, NULL, NULL, 0) : NULL;
  if (zh == NULL) {
    return 2;
  }
  char value[64] = "";
  int length = sizeof value - 1;
  zoo_add_auth(zh, "digest", argv[2], strlen(argv[2]), NULL, NULL);
  int result = zoo_get(zh, "/secret", 0, value, &length, NULL);
  printf("read: %s: %s\n", zerror(result), value);
  return zookeeper_close(zh);
}
