#include "kernel.h"

#include <algorithm>

#include "reader.h"

namespace custos {
namespace {

int64_t CheckedProduct(int64_t a, int64_t b) {
  Require(std::abs(static_cast<double>(a) * static_cast<double>(b)) <= static_cast<double>(kLargest),
          "sizes are at most 2^53");
  return a * b;
}

Node ReadNode(Reader& in, Kernel& kernel) {
  Node node{in.Name<Op>(), in.Name<DType>(), {}, 0, 0, {}};
  node.args = in.List(6, [&] { return in.Index(kernel.nodes.size()); });
  if (node.op == Op::kLoad || node.op == Op::kGather) node.choice = in.Index(kernel.operands.size());
  if (node.op == Op::kScalar) node.choice = in.Index(kernel.scalars.size());
  if (node.op == Op::kPhilox) node.choice = in.Index(4);
  if (node.op == Op::kReduce) {
    node.choice = static_cast<int>(in.Name<Reducer>());
    if (in.Index(2) == 1) node.word = kernel.checks++;
    node.small_terms = in.Index(2) == 1;
    Require(node.word < 0 || (node.choice == static_cast<int>(Reducer::kSum) && IsWideInteger(node.type)),
            "a checked reduction is a sum of integers");
  }
  if (node.op == Op::kCheckIndex || node.op == Op::kFailIf) node.word = kernel.checks++;
  if (node.op == Op::kNarrow) node.choice = static_cast<int>(in.Name<DType>());
  if (node.op == Op::kGather || node.op == Op::kPosition) node.number = in.Integer();
  if (node.op == Op::kPosition) node.strides = in.Strides(kernel.shape.size());
  if (node.op == Op::kCheckIndex) node.number = in.Integer(1);
  if (node.op == Op::kConst) {
    const auto low = static_cast<uint64_t>(in.Integer(0, UINT32_MAX));
    node.number = static_cast<int64_t>(low | static_cast<uint64_t>(in.Integer(0, UINT32_MAX)) << 32);
  }
  return node;
}

bool IsWellTyped(const Node& node, const Kernel& kernel) {
  const DType type = node.type;
  std::vector<DType> args;
  for (const int arg : node.args) args.push_back(kernel.nodes[arg].type);
  const auto takes = [&](const std::vector<DType>& wanted) { return args == wanted; };
  const auto reads = [&] { return type == ValueTypeOf(kernel.operands[node.choice].dtype); };
  const auto to = static_cast<DType>(node.choice);
  switch (node.op) {
    case Op::kLoad:
      return args.empty() && reads();
    case Op::kGather:
      return args.size() == 1 && kernel.nodes[node.args[0]].op == Op::kCheckIndex && reads();
    case Op::kScalar:
      return args.empty() && type == kernel.scalars[node.choice];
    case Op::kConst:
    case Op::kPosition:
      return args.empty();
    case Op::kCheckIndex:
      return args.size() == 1 && (type == DType::kI32 || type == DType::kI64);
    case Op::kFailIf:
      return takes({type, DType::kBool});
    case Op::kNarrow:
      return takes({type}) && to != type && ValueTypeOf(to) == type;
    case Op::kPhilox:
      return type == DType::kU32 && takes(std::vector<DType>(6, type));
    case Op::kReduce:
      if (kernel.kind != Kind::kReduce || args.size() != 1) return false;
      return type == (FindsPlace(static_cast<Reducer>(node.choice)) ? DType::kI32 : args[0]);
    case Op::kCast:
      return args.size() == 1;
    case Op::kBitcast:
      return args.size() == 1 && RegisterBytes(args[0]) == RegisterBytes(type);
    case Op::kSelect:
      return takes({DType::kBool, type, type});
    default:
      if (node.op < Op::kAdd) return takes({type});
      if (node.op < Op::kEq) return takes({type, type});
      return args.size() == 2 && args[0] == args[1] && type == DType::kBool;
  }
}

void ReadExpression(Reader& in, Kernel& kernel) {
  constexpr size_t kMaxNodes = 1 << 16;
  kernel.scalars = in.List(kMaxScalars, [&] { return in.Name<DType>(); });
  for (int left = in.Index(kMaxNodes); left > 0; left--) {
    Node node = ReadNode(in, kernel);
    Require(node.type == ValueTypeOf(node.type) && IsWellTyped(node, kernel), "a node's arguments and type agree");
    kernel.nodes.push_back(std::move(node));
  }
  kernel.stores = in.List(kMaxOperands, [&] {
    const Store store{in.Index(kernel.operands.size()), in.Index(kernel.nodes.size())};
    Require(kernel.nodes[store.node].type == ValueTypeOf(kernel.operands[store.operand].dtype),
            "a stored node has its operand's value type");
    return store;
  });
  if (kernel.kind == Kind::kReduce) {
    kernel.kept_axes = static_cast<size_t>(in.Integer(1, static_cast<int64_t>(kernel.shape.size()) - 1));
  }
  if (kernel.kind == Kind::kScatter) {
    kernel.index = in.Index(kernel.nodes.size());
    kernel.index_stride = in.Integer();
    kernel.combine = in.Name<Combine>();
    Require(kernel.stores.size() == 1 && kernel.nodes[kernel.index].op == Op::kCheckIndex,
            "a scatter has one target and a checked index");
  }
}

void ReadSort(Reader& in, Kernel& kernel) {
  kernel.sorts_places = in.List(2, [&] { return in.Index(2) == 1; });
  kernel.descending = in.Index(2) == 1;
  kernel.count = in.Integer(1, kernel.shape.back());
  Require(kernel.shape.back() <= INT32_MAX, "a sorted row is shorter than 2^31");
  Require(kernel.operands.size() == kernel.sorts_places.size() + 1, "a sort has an operand for each output");
  for (size_t i = 0; i < kernel.sorts_places.size(); i++) {
    Require(kernel.operands[i + 1].dtype == (kernel.sorts_places[i] ? DType::kI32 : kernel.operands[0].dtype),
            "a sort gives values of its input's dtype, and i32 places");
    kernel.operands[i + 1].shape.back() = kernel.count;
  }
}

// The kinds whose operands have shapes of their own. Each checks those, and its parameters, as it is compiled.
void ReadNetworkKernel(Reader& in, Kernel& kernel) {
  kernel.operands = in.List(kMaxOperands, [&] {
    const DType dtype = in.Name<DType>();
    const Sizes shape = in.List(kMaxRank, [&] { return in.Integer(1); });
    Product(shape);
    return Operand{dtype, in.Strides(shape.size()), shape};
  });
  constexpr size_t kMaxParameters = 64;
  kernel.parameters = in.List(kMaxParameters, [&] { return in.Number(); });
  if (kernel.kind >= Kind::kAttention) {
    kernel.scalars = in.List(kMaxScalars, [&] { return in.Name<DType>(); });
    return;
  }
  Require(kernel.operands.size() > kProductResult, "a product has two factors and a result");
  const Operand& result = kernel.operands[kProductResult];
  const auto epilogue = std::make_shared<Kernel>();
  epilogue->kind = Kind::kMap;
  epilogue->shape = result.shape;
  epilogue->operands = {{ValueTypeOf(kernel.operands[0].dtype), result.strides, result.shape}};
  const int inputs = in.Index(kernel.operands.size() - kProductResult);
  epilogue->operands.insert(epilogue->operands.end(), kernel.operands.end() - inputs, kernel.operands.end());
  epilogue->operands.push_back(result);
  ReadExpression(in, *epilogue);
  for (const Operand& operand : epilogue->operands) {
    Require(operand.shape == result.shape, "an epilogue's inputs have the result's shape");
  }
  const auto is_elementwise = [](const Node& node) { return node.op != Op::kPosition && node.word < 0; };
  Require(std::all_of(epilogue->nodes.begin(), epilogue->nodes.end(), is_elementwise) && epilogue->stores.size() == 1 &&
              epilogue->stores[0].operand == inputs + 1,
          "an epilogue is element-wise, and stores the result");
  kernel.scalars = epilogue->scalars;
  kernel.epilogue = epilogue;
}

}  // namespace

int64_t Product(const Sizes& sizes) {
  int64_t product = 1;
  for (const int64_t size : sizes) product = CheckedProduct(product, size);
  return product;
}

Kernel DecodeKernel(const double* words, size_t count) {
  Reader in(words, count);
  Kernel kernel;
  kernel.kind = in.Name<Kind>();
  if (kernel.kind >= Kind::kGemm) {
    ReadNetworkKernel(in, kernel);
    return kernel;
  }
  kernel.shape = in.List(kMaxRank, [&] { return in.Integer(1); });
  Require(!kernel.shape.empty(), "it has the rank of its kind");
  Product(kernel.shape);
  kernel.operands = in.List(kMaxOperands, [&] {
    return Operand{in.Name<DType>(), in.Strides(kernel.shape.size()), kernel.shape};
  });
  if (kernel.kind == Kind::kScan) {
    Require(kernel.operands.size() == 2 && kernel.operands[0].dtype == kernel.operands[1].dtype,
            "a scan has two operands of one dtype");
    kernel.reducer = in.Name<Reducer>();
    Require(kernel.reducer <= Reducer::kMax, "a scan takes sums, products or maxima");
  } else if (kernel.kind == Kind::kSort) {
    ReadSort(in, kernel);
  } else {
    ReadExpression(in, kernel);
  }
  if ((kernel.kind == Kind::kScan || kernel.kind == Kind::kScatter) && in.Index(2) == 1) {
    kernel.word = kernel.checks++;
    const bool scan = kernel.kind == Kind::kScan;
    Require((scan ? kernel.reducer == Reducer::kSum : kernel.combine == Combine::kAdd) &&
                IsWideInteger(kernel.operands[scan ? 1 : kernel.stores[0].operand].dtype),
            "a checked scan or scatter adds integers");
  }
  Require(kernel.checks == 0 || kernel.operands.size() < kMaxOperands,
          "there is room for the fault words among the operands");
  return kernel;
}

std::vector<Span> SpansOf(const Kernel& kernel) {
  // First, in elements, how far an index can move each operand.
  std::vector<Span> spans(kernel.operands.size(), Span{0, 0});
  const auto widen = [&](int operand, int index, int64_t stride) {
    const int64_t reach = CheckedProduct(kernel.nodes[index].number - 1, stride);
    spans[operand] = {std::min(spans[operand].begin, reach), std::max(spans[operand].end, reach)};
  };
  for (const Node& node : kernel.nodes) {
    if (node.op == Op::kGather) widen(node.choice, node.args[0], node.number);
  }
  if (kernel.kind == Kind::kScatter) widen(kernel.stores[0].operand, kernel.index, kernel.index_stride);

  for (size_t i = 0; i < spans.size(); i++) {
    const Operand& operand = kernel.operands[i];
    const Sizes& shape = operand.shape;
    for (size_t axis = 0; axis < shape.size(); axis++) {
      const int64_t reach = CheckedProduct(shape[axis] - 1, operand.strides[axis]);
      (reach < 0 ? spans[i].begin : spans[i].end) += reach;
    }
    const auto bytes = static_cast<int64_t>(StoredBytes(operand.dtype));
    spans[i] = {CheckedProduct(spans[i].begin, bytes), CheckedProduct(spans[i].end + 1, bytes)};
  }
  return spans;
}

}  // namespace custos
