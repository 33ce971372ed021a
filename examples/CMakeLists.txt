# An example is NAME.cpp, or a folder NAME of sources. Its target is example_NAME.
file(GLOB examples CONFIGURE_DEPENDS *.cpp)
file(GLOB in_folders CONFIGURE_DEPENDS */*.cpp)
list(TRANSFORM in_folders REPLACE "/[^/]*$" "")
list(REMOVE_DUPLICATES in_folders)
list(APPEND examples ${in_folders})
mercer_add_programs(example "${examples}")
