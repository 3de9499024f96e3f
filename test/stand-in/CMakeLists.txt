add_subdirectory(emulator)
