#include <stdio.h>

#include "config.h"
#include "seen.h"

extern const char* toy_linked;
const char *high(void), *kern(void), *foreign(void);
void kernel(void);
int made(void);

int main(void) {
    kernel();
    printf("high: %s\nlink: %s\ngit: %s\nseen: %s\n", high(), toy_linked, kern(), SEEN);
#ifdef GOOD
    printf("program: %s %d %d %d %d\n", WORD, BAD, FOR_ALL, FOR_APP, made());
#endif
#ifdef FOREIGN
    printf("cmake: %s\n", foreign());
#endif
}
