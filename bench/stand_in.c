// Stands in for the compiler on the benchmark's generated sources, so that the build tools are what is timed.
// It copies a real object, or as a preprocessor the source, and writes the depfile that the real compiler would.
// All else goes to that compiler.
// COMPILER, OBJECT and SYSTEM_HEADERS are paths, given when this is built.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void append(const char* path, FILE* out) {
    char block[1 << 16];
    FILE* in = fopen(path, "rb");
    for (size_t size; (size = fread(block, 1, sizeof block, in));) fwrite(block, 1, size, out);
    fclose(in);
}

int main(int argc, char** argv) {
    const char *source = NULL, *object = NULL, *depfile = NULL;
    int preprocesses = 0;
    for (int i = 1; i + 1 < argc; ++i) {
        if (!strcmp(argv[i], "-E")) preprocesses = 1;
        if (!strcmp(argv[i], "-c") || !strcmp(argv[i], "-E")) source = argv[i + 1];
        if (!strcmp(argv[i], "-o")) object = argv[i + 1];
        if (!strcmp(argv[i], "-MF")) depfile = argv[i + 1];
    }
    const char* below_root = source ? strstr(source, "src/part") : NULL;
    if (!below_root || !depfile) {
        argv[0] = COMPILER;
        return execv(COMPILER, argv);
    }
    FILE *out = fopen(object, "wb"), *deps = fopen(depfile, "w"), *in = fopen(source, "r");
    if (preprocesses) fprintf(out, "# 1 \"%s\"\n", source);
    else append(OBJECT, out);
    append(source, out);  // So an edit gives another object. Tools ignore what follows an object's end.
    fprintf(deps, "%s: %s", object, source);
    for (char line[256], name[256]; fgets(line, sizeof line, in);)
        if (sscanf(line, "#include \"%255[^\"]", name) == 1)
            fprintf(deps, " %.*sinclude/%s", (int)(below_root - source), source, name);
    append(SYSTEM_HEADERS, deps);
    return fclose(out) || fclose(deps);
}
