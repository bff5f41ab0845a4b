// The same program as main.go.
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static void check(int has_failed) {
    if (has_failed) {
        perror("main");
        exit(5);
    }
}

static const char *variable(const char *name) { return getenv(name) ? getenv(name) : ""; }

static const char *truth(int holds) { return holds ? "true" : "false"; }

static void files(const char *folder) {
    check(chdir(folder) || mkdir("new", 0755));
    FILE *file = fopen("new/a", "w");
    check(!file);
    for (int i = 0; i < 100000; i++) fputs("ab", file);
    check(fclose(file) || rename("new/a", "new/b"));
    DIR *listing = opendir("new");
    struct dirent *entry;
    while ((entry = readdir(listing)) && entry->d_name[0] == '.') {}
    file = fopen("new/b", "r");
    int count = 0;
    while (fgetc(file) == 'a' && fgetc(file) == 'b') count++;
    struct stat info;
    check(stat("new/b", &info));
    printf("%s %d %lld\n", entry->d_name, count, (long long)info.st_size);
}

static void heap(void) {
    char *blocks[40];
    for (int i = 0; i < 40; i++) {
        memset(blocks[i] = malloc(1 << 20), 'x', 1 << 20);
        printf("%d", i % 10);
        fflush(stdout);
    }
    for (int i = 0; i < 40; i++) check(memcmp(blocks[i], blocks[0], 1 << 20));
}

static void clocks(void) {
    struct timespec began, ended;
    char random[2][16];
    clock_gettime(CLOCK_MONOTONIC, &began);
    check(usleep(20000) || getentropy(random, sizeof random));
    clock_gettime(CLOCK_MONOTONIC, &ended);
    long long slept = (ended.tv_sec - began.tv_sec) * 1000000000LL + ended.tv_nsec - began.tv_nsec;
    printf("%s %s %s\n", truth(slept >= 20000000), truth(time(NULL) > 1735689600), truth(memcmp(random[0], random[1], 16)));
}

int main(int count, char **args) {
    if (!strcmp(args[1], "echo")) {
        printf("%s ", args[0]);
        for (int i = 2; i < count; i++) printf("%s%s", i > 2 ? "|" : "", args[i]);
        printf(" %s %s\n", variable("GREETING"), variable("PATH"));
    } else if (!strcmp(args[1], "cat")) {
        for (int byte; (byte = getchar()) != EOF;) putchar(byte);
    } else if (!strcmp(args[1], "exit")) {
        fputs("bye", stderr);
        return atoi(args[2]);
    } else if (!strcmp(args[1], "heap")) {
        heap();
    } else if (!strcmp(args[1], "files")) {
        files(args[2]);
    } else if (!strcmp(args[1], "clock")) {
        clocks();
    }
    return 0;
}
