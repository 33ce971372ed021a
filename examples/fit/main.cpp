// Fits a column of your own table to its other columns, and predicts it with its uncertainty.
#include "fit/command_line.hpp"

int main(int argc, char** argv) { return mercer::examples::fit::run(argc, argv); }
