// A library of nothing but what the linker is told to add.
