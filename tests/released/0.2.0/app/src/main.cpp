#include <cstdio>
#include <top.h>
int main() { std::printf("%d\n", TOP); }
