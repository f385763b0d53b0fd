// A vendor library loaded at run time, so that addons build and load where it is absent.
#pragma once

#include <stdexcept>
#include <string>

#ifdef _WIN32
#include <windows.h>

#include <filesystem>
#else
#include <dlfcn.h>
#endif

namespace custos {

// Never unloaded: drivers keep threads and exit handlers that point into their own code.
class SharedLibrary {
 public:
  // `path` is UTF-8. Throws with the loader's own message.
  explicit SharedLibrary(const std::string& path) : path_(path) {
#ifdef _WIN32
    handle_ = LoadLibraryW(std::filesystem::u8path(path).c_str());
    if (!handle_) throw std::runtime_error(path + ": Windows error " + std::to_string(GetLastError()));
#else
    handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!handle_) throw std::runtime_error(dlerror());
#endif
  }

  // Leaves `function` null where this version of the library lacks it.
  template <typename Function>
  void BindOptional(Function*& function, const char* name) const {
#ifdef _WIN32
    function = reinterpret_cast<Function*>(GetProcAddress(static_cast<HMODULE>(handle_), name));
#else
    function = reinterpret_cast<Function*>(dlsym(handle_, name));
#endif
  }

  template <typename Function>
  void Bind(Function*& function, const char* name) const {
    BindOptional(function, name);
    if (!function) throw std::runtime_error(path_ + " has no " + name);
  }

 private:
  std::string path_;
  void* handle_;
};

}  // namespace custos
