// Reads an operator's options as Attributes, which report any option that its rule leaves unread.
#include <flatbuffers/flexbuffers.h>
#include <flatbuffers/reflection.h>

#include <array>

#include "formats/tflite/file/model.h"
#include "formats/tflite/schema_bfbs_generated.h"

namespace octavo::tflite {
namespace {

// Returns the fields that schema.fbs declares for one member of the union BuiltinOptions.
std::vector<const reflection::Field*> declared_fields(schema::BuiltinOptions member) {
  using Embedded = schema::ModelBinarySchema;
  // The generated array may be unaligned, and a copy is not.
  static const std::vector<uint8_t> kSchema(Embedded::data(), Embedded::data() + Embedded::size());
  const std::string name = std::string("octavo.tflite.schema.") + EnumNameBuiltinOptions(member);
  const auto* table = reflection::GetSchema(kSchema.data())->objects()->LookupByKey(name.c_str());
  return tables(table ? table->fields() : nullptr);
}

Attributes::Value read_field(const FlatBuffer& file, const flatbuffers::Table& table,
                             const reflection::Field& field) {
  switch (field.type()->base_type()) {
    case reflection::Float:
      return flatbuffers::GetFieldF<float>(table, field);
    case reflection::String:
      return file.text(flatbuffers::GetFieldS(table, field));
    case reflection::Vector:
      return file.ints(flatbuffers::GetFieldV<int32_t>(table, field));
    default:
      return flatbuffers::GetAnyFieldI(table, field);
  }
}

// Options that the file leaves out read as this table, in which each field has its default. It is
// a vtable with no fields, followed by the table's offset back to it.
const flatbuffers::Table& empty_table() {
  alignas(4) static constexpr uint16_t kWords[] = {4, 4, 4, 0};
  return *reinterpret_cast<const flatbuffers::Table*>(&kWords[2]);
}

Attributes builtin_options(const FlatBuffer& file, const schema::Operator& op) {
  const flatbuffers::Table& table =
      op.options() ? file.verified_table(op.options()) : empty_table();
  const std::vector<const reflection::Field*> fields = declared_fields(op.options_type());
  Attributes options;
  for (const reflection::Field* field : fields) {
    options.set(field->name()->str(), read_field(file, table, *field));
  }
  // A vtable has 16-bit entries: its own size, the table's size, and then one for each field.
  const size_t entries = flatbuffers::ReadScalar<flatbuffers::voffset_t>(table.GetVTable()) / 2;
  for (size_t i = fields.size(); i + 2 < entries; ++i) {
    if (!table.CheckField(flatbuffers::FieldIndexToOffset(i))) continue;
    options.set(fmt::format("number {}", i), {});
    break;
  }
  return options;
}

// These options are a C struct: the padding, with 1 for SAME and 2 for VALID, and the two strides.
Attributes transpose_bias_options(Bytes bytes) {
  std::array<int32_t, 3> fields{};
  if (bytes.size() < sizeof(fields)) fail("its options have {} bytes, not 12", bytes.size());
  std::memcpy(fields.data(), bytes.data(), sizeof(fields));
  if (fields[0] != 1 && fields[0] != 2) fail("padding {} is neither SAME nor VALID", fields[0]);
  Attributes options;
  options.set("padding", int64_t{fields[0] - 1});
  options.set("stride_w", int64_t{fields[1]});
  options.set("stride_h", int64_t{fields[2]});
  return options;
}

// Other custom operators store their options as a FlexBuffers map.
Attributes read_flex_map(Bytes bytes) {
  // Entries may share their bytes, which lets the work grow with the square of the size.
  constexpr size_t kMaxBytes = 1 << 14;
  if (bytes.size() > kMaxBytes) fail("its options are damaged");
  // A copy is aligned, and its extra zero ends any key that the file leaves open.
  std::vector<uint8_t> copy(bytes.size() + 1);
  std::ranges::copy(bytes, reinterpret_cast<std::byte*>(copy.data()));
  std::vector<uint8_t> seen;
  if (!flexbuffers::VerifyBuffer(copy.data(), bytes.size(), &seen)) fail("its options are damaged");
  const flexbuffers::Map map = flexbuffers::GetRoot(copy.data(), bytes.size()).AsMap();
  if (map.Keys().size() != map.size()) fail("its options are damaged");
  Attributes attributes;
  for (size_t i = 0; i < map.size(); ++i) {
    const flexbuffers::Reference value = map.Values()[i];
    const std::string key = map.Keys()[i].AsKey();
    if (key.starts_with('_')) continue;  // TensorFlow's own notes on a node.
    if (value.IsFloat()) {
      attributes.set(key, value.AsFloat());
    } else if (value.IsIntOrUint() || value.IsBool()) {
      attributes.set(key, value.AsInt64());
    } else {
      attributes.set(key, {});
    }
  }
  return attributes;
}

}  // namespace

Attributes read_options(const Model& model, const Operator& op) {
  const Bytes custom = bytes_of(op.table->custom_options());
  if (op.type == kTransposeBias) return transpose_bias_options(custom);
  return op.is_custom ? read_flex_map(custom) : builtin_options(model.flatbuffer(), *op.table);
}

}  // namespace octavo::tflite
