// The engine as JS sees it. src/native/addon.ts describes each function.
#include <custos/arguments.h>
#include <custos/loan.h>
#include <custos/teardown.h>

#include <cstring>
#include <new>

#include "engine.h"
#include "isa.h"

namespace custos {
namespace {

using Arguments = const Napi::CallbackInfo&;

// Shared by the functions of one opened engine. The engine ends at `close`, when its worker thread ends, or when all
// of those functions have been collected.
struct Session {
  Session(Napi::Env env, const Primitives& primitives, size_t threads)
      : engine(std::make_unique<Engine>(primitives, threads)), teardown(env, [this] { engine.reset(); }) {}

  std::unique_ptr<Engine> engine;
  TeardownHook teardown;
};

struct Words {
  const double* data;
  size_t count;
};

Words ToWords(const Napi::Value& value) {
  if (!value.IsTypedArray() || value.As<Napi::TypedArray>().TypedArrayType() != napi_float64_array) {
    throw std::invalid_argument("a Float64Array was expected");
  }
  const Bytes bytes = ToBytes(value);
  return {reinterpret_cast<const double*>(bytes.data), bytes.size / sizeof(double)};
}

Napi::ArrayBuffer ToArrayBuffer(const Napi::Value& value) {
  if (!value.IsArrayBuffer()) throw std::invalid_argument("an ArrayBuffer was expected");
  return value.As<Napi::ArrayBuffer>();
}

Napi::Value Number(Arguments info, uint64_t value) { return Napi::Number::New(info.Env(), static_cast<double>(value)); }

// Undefined costs nothing to return.
Napi::Value Failed(Arguments info, bool passed) {
  return passed ? Napi::Value() : Napi::Boolean::New(info.Env(), true);
}

Napi::Value Alloc(Engine& engine, Arguments info) {
  return Number(info, engine.memories().Add(std::make_shared<Memory>(info.Env(), ToSize(info[0]))));
}

Napi::Value Adopt(Engine& engine, Arguments info) {
  return Number(info, engine.memories().Add(std::make_shared<Memory>(ToArrayBuffer(info[0]))));
}

Napi::Value Free(Engine& engine, Arguments info) {
  const uint32_t handle = ToUint32(info[0]);
  if (!engine.memories().Has(handle)) return Number(info, 0);
  const std::shared_ptr<Memory> memory = engine.memories().Share(handle);
  engine.memories().Remove(handle);
  if (memory.use_count() == 1) memory->Detach();
  return Number(info, memory->size());
}

Napi::Value Write(Engine& engine, Arguments info) {
  const Bytes from = ToBytes(info[2]);
  char* to = engine.memories().Get(ToUint32(info[0])).At(ToSize(info[1]), from.size);
  const auto* source = reinterpret_cast<const char*>(from.data);
  // The data may be a lent view of this very memory.
  if (source < to + from.size && to < source + from.size) {
    std::memmove(to, source, from.size);
  } else {
    engine.Copy(to, source, from.size);
  }
  return {};
}

Napi::Value Read(Engine& engine, Arguments info) {
  Napi::ArrayBuffer to = ToArrayBuffer(info[2]);
  const char* from = engine.memories().Get(ToUint32(info[0])).At(ToSize(info[1]), to.ByteLength());
  engine.Copy(static_cast<char*>(to.Data()), from, to.ByteLength());
  return {};
}

Napi::Value Lend(Engine& engine, Arguments info) {
  const std::shared_ptr<Memory> memory = engine.memories().Share(ToUint32(info[0]));
  const size_t length = ToSize(info[2]);
  return LendToJs(info.Env(), memory->At(ToSize(info[1]), length), length, memory);
}

Napi::Value Compile(Engine& engine, Arguments info) {
  const Words words = ToWords(info[0]);
  return Number(info, engine.Compile(words.data, words.count));
}

Napi::Value ScratchBytes(Engine& engine, Arguments info) {
  return Number(info, engine.ScratchBytes(ToUint32(info[0])));
}

Napi::Value DropProgram(Engine& engine, Arguments info) {
  engine.DropProgram(ToUint32(info[0]));
  return {};
}

Napi::Value Record(Engine& engine, Arguments info) {
  const Words words = ToWords(info[0]);
  return Number(info, engine.Record(words.data, words.count));
}

Napi::Value Replay(Engine& engine, Arguments info) {
  const Words words = ToWords(info[1]);
  return Failed(info, engine.Replay(ToUint32(info[0]), words.data, words.count));
}

Napi::Value DropRecording(Engine& engine, Arguments info) {
  engine.DropRecording(ToUint32(info[0]));
  return {};
}

template <class Method>
Napi::Function Bound(Napi::Env env, std::shared_ptr<Session> session, Method method) {
  return Napi::Function::New(env, [session, method](Arguments info) -> Napi::Value {
    try {
      if (!session->engine) throw CodedError("CLOSED", "the engine has been closed");
      return method(*session->engine, info);
    } catch (const std::bad_alloc&) {
      throw ToJsError(info.Env(), std::make_exception_ptr(CodedError("ENOMEM", "the system has no memory to give")));
    } catch (const std::exception&) {
      throw ToJsError(info.Env(), std::current_exception());
    }
  });
}

Napi::Value Open(Arguments info) {
  const Napi::Env env = info.Env();
  const auto session =
      std::make_shared<Session>(env, UsableInstructionSets().at(ToUint32(info[0])).primitives, ToUint32(info[1]));

  // Commands come through memory that both sides hold, since reading arguments would cost more than a small kernel.
  Napi::ArrayBuffer command = Napi::ArrayBuffer::New(env, kCommandWords * sizeof(double));
  const auto held = std::make_shared<Napi::Reference<Napi::ArrayBuffer>>(Napi::Persistent(command));
  const auto* words = static_cast<const double*>(command.Data());
  Napi::Object engine = Napi::Object::New(env);
  engine.Set("command", command);
  engine.Set("submit", Bound(env, session,
                             [held, words](Engine& self, Arguments call) { return Failed(call, self.Submit(words)); }));

  const std::pair<const char*, Napi::Value (*)(Engine&, Arguments)> methods[] = {{"alloc", Alloc},
                                                                                 {"adopt", Adopt},
                                                                                 {"free", Free},
                                                                                 {"write", Write},
                                                                                 {"read", Read},
                                                                                 {"lend", Lend},
                                                                                 {"compile", Compile},
                                                                                 {"scratchBytes", ScratchBytes},
                                                                                 {"record", Record},
                                                                                 {"replay", Replay},
                                                                                 {"dropProgram", DropProgram},
                                                                                 {"dropRecording", DropRecording}};
  for (const auto& [name, method] : methods) engine.Set(name, Bound(env, session, method));
  engine.Set("close", Napi::Function::New(env, [session](Arguments) { session->engine.reset(); }));
  return engine;
}

Napi::Array Names(Napi::Env env, const std::vector<const char*>& names) {
  Napi::Array array = Napi::Array::New(env);
  for (const char* name : names) array.Set(array.Length(), name);
  return array;
}

Napi::Object Init(Napi::Env env, Napi::Object exports) {
#define CUSTOS_NAME(enumerator, name) name,
  exports.Set("dtypes", Names(env, {CUSTOS_DTYPES(CUSTOS_NAME)}));
  exports.Set("ops", Names(env, {CUSTOS_OPS(CUSTOS_NAME)}));
  exports.Set("reducers", Names(env, {CUSTOS_REDUCERS(CUSTOS_NAME)}));
  exports.Set("kinds", Names(env, {CUSTOS_KINDS(CUSTOS_NAME)}));
  exports.Set("combines", Names(env, {CUSTOS_COMBINES(CUSTOS_NAME)}));
#undef CUSTOS_NAME
  std::vector<const char*> sets;
  for (const InstructionSet& set : UsableInstructionSets()) sets.push_back(set.name);
  exports.Set("instructionSets", Names(env, sets));
  exports.Set("maxOperands", kMaxOperands);
  exports.Set("maxScalars", kMaxScalars);
  exports.Set("open", Napi::Function::New(env, Open));
  return exports;
}

}  // namespace

NODE_API_MODULE(custos_cpu, Init)

}  // namespace custos
