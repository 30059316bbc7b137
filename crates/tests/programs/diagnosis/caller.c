/* Calls mishaps.c, built as a library.
 * Ranks: custom */

int solve(int argc, char **argv) __attribute__((weak));

int main(int argc, char **argv) { return !solve || solve(argc, argv); }
