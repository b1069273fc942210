add_subdirectory(Schedule)
add_subdirectory(Tensor)
add_subdirectory(ToWorkgroups)
add_subdirectory(Workgroup)
