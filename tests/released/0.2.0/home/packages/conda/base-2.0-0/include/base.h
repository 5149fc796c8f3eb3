#define BASE 2
