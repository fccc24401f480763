// Preloaded into a proxy. Writes to its state folder hang for as long as the file `stall` exists.
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int file, const void *bytes, size_t count) {
    char link[32], path[4096] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/state/")) {
        while (access("stall", F_OK) == 0) {
            usleep(10000);
        }
    }
    return syscall(SYS_write, file, bytes, count);
}
