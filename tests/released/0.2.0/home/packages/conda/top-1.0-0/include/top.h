#include <base.h>
#define TOP (10 + BASE)
