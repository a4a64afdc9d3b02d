#include "formats/caffe/file/prototxt.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "base/error.h"
#include "base/limits.h"

namespace octavo::caffe {
namespace {

using google::protobuf::io::Tokenizer;

class Parser final : google::protobuf::io::ErrorCollector {
 public:
  explicit Parser(std::string_view text)
      : stream_(text.data(), static_cast<int>(text.size())), tokens_(&stream_, this) {
    tokens_.set_comment_style(Tokenizer::SH_COMMENT_STYLE);
    tokens_.set_allow_f_after_float(true);
    advance();
  }

  // Parses fields up to `closer`, which is empty for the end of the text.
  void parse_fields(TextFields& fields, std::string_view closer, int depth) {
    if (depth > limits::kNesting.max) {
      limits::kNesting.refuse(depth,
                              fmt::format("line {}: the braces nest too deeply", token().line + 1));
    }
    while (!accept(closer)) {
      if (token().type != Tokenizer::TYPE_IDENTIFIER) expected("a field's name");
      const std::string name = take();
      accept(":");
      if (accept("[")) {
        while (!accept("]")) {
          parse_value(fields, name, depth);
          accept(",");
        }
      } else {
        parse_value(fields, name, depth);
      }
      if (!accept(",")) accept(";");
    }
  }

 private:
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (error_.empty()) error_ = fmt::format("line {}: {}", line + 1, message);
  }

  void parse_value(TextFields& fields, const std::string& name, int depth) {
    if (accept("{")) return parse_fields(fields.add_group(name), "}", depth + 1);
    if (accept("<")) return parse_fields(fields.add_group(name), ">", depth + 1);
    std::string value;
    if (token().type == Tokenizer::TYPE_STRING) {
      while (token().type == Tokenizer::TYPE_STRING) Tokenizer::ParseStringAppend(take(), &value);
      return fields.add(name, value);
    }
    if (accept("-")) value += '-';
    const Tokenizer::TokenType type = token().type;
    if (type == Tokenizer::TYPE_SYMBOL || type == Tokenizer::TYPE_END) expected("a value");
    value += take();
    if (type == Tokenizer::TYPE_FLOAT && (value.back() == 'f' || value.back() == 'F'))
      value.pop_back();
    fields.add(name, value);
  }

  const Tokenizer::Token& token() { return tokens_.current(); }

  void advance() {
    tokens_.Next();
    if (!error_.empty()) fail("it is not a Caffe network in text form: {}", error_);
  }

  std::string take() {
    std::string text = token().text;
    advance();
    return text;
  }

  bool accept(std::string_view symbol) {
    if (token().text != symbol) return false;
    advance();
    return true;
  }

  [[noreturn]] void expected(std::string_view what) {
    const std::string found =
        token().text.empty() ? "the end of the file" : "'" + token().text + "'";
    fail("line {}: expected {}, but found {}", token().line + 1, what, found);
  }

  std::string error_;
  google::protobuf::io::ArrayInputStream stream_;
  Tokenizer tokens_;
};

}  // namespace

TextFields parse_prototxt(std::string_view text) {
  limits::kTextBytes.check(text.size(), "the network's text");
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  TextFields fields;
  Parser(text).parse_fields(fields, "", 0);
  return fields;
}

}  // namespace octavo::caffe
