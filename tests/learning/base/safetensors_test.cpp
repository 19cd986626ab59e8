#include "learning/base/safetensors.hpp"

#include <limits>
#include <numeric>

#include "tests/learning/base/damage.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/tensor_files.hpp"

namespace troupe::internal {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

template <class Element>
std::string bytes_of(const std::vector<Element>& elements) {
  return {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(Element)};
}

std::string framed(const std::string& header, const std::string& data = {}) {
  return bytes_of<std::uint64_t>({header.size()}) + header + data;
}

std::string entry(std::string_view name, std::string_view type, std::string_view dimensions,
                  std::string_view offsets) {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":{},"data_offsets":{}}})", name, type,
                     dimensions, offsets);
}

std::string object_of(const std::vector<std::string>& entries) {
  return fmt::format("{{{}}}", fmt::join(entries, ","));
}

std::vector<float> read(const safetensors_file& file, const std::string& name, std::size_t first,
                        std::size_t count) {
  std::vector<float> values(count);
  file.read(name, first, values);
  return values;
}

void count_up(std::size_t tensor, std::span<float> out) {
  std::iota(out.begin(), out.end(), static_cast<float>(1000 * tensor));
}

class safetensors : public testing::Test {
 protected:
  safetensors_file open(std::string_view content) const {
    return safetensors_file(folder_.write("model", content));
  }

  void expect_refused(std::string_view content, const std::string& cause) const {
    EXPECT_THAT(error_from([&] { open(content); }),
                AllOf(StartsWith(path().string() + ": "), HasSubstr(cause)));
  }

  std::filesystem::path path() const { return folder_ / "model"; }

 private:
  scratch_folder folder_;
};

TEST_F(safetensors, writes_the_published_layout) {
  const std::vector<tensor_header> tensors{{"b", {1, 2}}, {"a", {}}};
  write_safetensors(path(), tensors, {{"format", "pt"}}, count_up);
  EXPECT_EQ(contents_of(path()),
            framed(R"({"__metadata__":{"format":"pt"},)"
                   R"("a":{"data_offsets":[8,12],"dtype":"F32","shape":[]},)"
                   R"("b":{"data_offsets":[0,8],"dtype":"F32","shape":[1,2]}}    )",
                   bytes_of<float>({0, 1, 1000})));
}

TEST_F(safetensors, with_a_checksum_is_refused_whichever_bit_of_its_tensors_or_header_flips) {
  const std::vector<tensor_header> tensors{{"a", {3}}};
  write_safetensors(path(), tensors, {{checksum_key, ""}, {"note", "text"}}, count_up);
  const std::string whole = contents_of(path());
  EXPECT_THAT(read(open(whole), "a", 0, 3), testing::ElementsAre(0, 1, 2));
  for (std::size_t bit = 0; bit < 8 * whole.size(); ++bit) {
    std::string flipped = whole;
    flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ (1 << (bit % 8)));
    // Under another name it is no checksum, and a model is refused for lacking one.
    if (flipped.find(checksum_key) != std::string::npos) {
      EXPECT_THROW(open(flipped), error) << bit;
    }
  }
}

TEST_F(safetensors, is_written_in_any_order_and_read_in_any_part) {
  const std::vector<tensor_header> tensors{{"wide", {700, 1000}}, {"empty", {0, 3}}, {"bias", {2}}};
  const std::map<std::string, std::string> metadata{{"layers", "[\"é\"]\n"}};
  std::vector<float> wide(700'000);
  count_up(0, wide);
  file_writer out(path());
  safetensors_writer writer(out, tensors, metadata);
  writer.write(2, 0, std::vector<float>{2000, 2001});
  writer.write(0, 9, std::span(wide).subspan(9));
  EXPECT_THAT(error_from([&] { writer.finish(); }, error_kind::failure),
              HasSubstr("not given all"));
  EXPECT_THAT(error_from([&] { writer.write(0, 1, wide); }, error_kind::failure),
              HasSubstr("more elements"));
  writer.write(0, 0, std::span(wide).first(9));
  writer.finish();

  const safetensors_file file(path());
  EXPECT_EQ(file.metadata(), metadata);
  ASSERT_EQ(file.tensors().size(), 3U);
  EXPECT_EQ(file.tensors()[0].name, "bias");
  EXPECT_EQ(file.find("empty")->dimensions, (shape{0, 3}));
  EXPECT_EQ(file.find("other"), nullptr);
  const std::vector<float> expected(wide.begin() + 5, wide.end());
  EXPECT_EQ(read(file, "wide", 5, expected.size()), expected);
  EXPECT_THAT(read(file, "bias", 0, 2), ElementsAre(2000, 2001));
  EXPECT_THAT(error_from([&] { read(file, "bias", 1, 2); }), HasSubstr("bias has 2 elements"));
  EXPECT_THAT(error_from([&] { read(file, "other", 0, 1); }), HasSubstr("has no tensor other"));
}

TEST_F(safetensors, keeps_every_bit) {
  const auto bits = bytes_of<std::uint32_t>({0x7FA00001, 0xFF800000, 0x80000000, 0x00000001});
  const auto file = open(framed(object_of({entry("odd", "F32", "[4]", "[0,16]")}), bits));
  EXPECT_EQ(bytes_of(read(file, "odd", 0, 4)), bits);
}

TEST_F(safetensors, refuses_to_write_what_it_could_not_read) {
  const auto refusal = [&](const std::vector<tensor_header>& tensors) {
    return error_from([&] { write_safetensors(path(), tensors, {}, count_up); },
                      error_kind::failure);
  };
  EXPECT_THAT(refusal({{"a", {1}}, {"a", {2}}}), HasSubstr("name a is already taken"));
  EXPECT_THAT(refusal({{"__metadata__", {1}}}), HasSubstr("already taken"));
  EXPECT_THAT(refusal({{"\xFF", {1}}}), HasSubstr("UTF-8"));
}

TEST_F(safetensors, converts_other_floats_and_refuses_other_types_only_when_read) {
  const auto file = open(framed(
      object_of({entry("flag", "BOOL", "[1]", "[0,1]"), entry("half", "F16", "[6]", "[1,13]"),
                 entry("brain", "BF16", "[2]", "[13,17]"), entry("wide", "F64", "[2]", "[17,33]"),
                 entry("new", "F4", "[2]", "[33,34]")}),
      "\1" + bytes_of<std::uint16_t>({0x3C00, 0xC100, 0x7BFF, 0x8001, 0x7C00, 0x7E00}) +
          bytes_of<std::uint16_t>({0x3F80, 0xC049}) + bytes_of<double>({0.1, -2}) + "\1"));
  EXPECT_THAT(read(file, "half", 0, 6),
              ElementsAre(1, -2.5, 65504, -0x1p-24F, std::numeric_limits<float>::infinity(),
                          testing::IsNan()));
  EXPECT_THAT(read(file, "brain", 1, 1), ElementsAre(-3.140625));
  EXPECT_THAT(read(file, "wide", 0, 2), ElementsAre(0.1F, -2));
  EXPECT_THAT(error_from([&] { read(file, "flag", 0, 1); }), HasSubstr("flag has type BOOL"));
  EXPECT_THAT(error_from([&] { read(file, "new", 0, 1); }), HasSubstr("new has type F4"));
}

TEST_F(safetensors, says_what_another_kind_of_file_is) {
  expect_refused("PK\3\4 and an archive", "zip archive such as torch.save writes");
  expect_refused("\x80\2\x8A and a pickle", "Python pickle");
  expect_refused("version https://git-lfs.github.com/spec/v1", "Git LFS pointer");
  expect_refused("some other long text", "not a safetensors file");
  expect_refused("", "too short");
}

TEST_F(safetensors, accepts_a_header_length_that_begins_like_a_pickle) {
  EXPECT_TRUE(open(framed("{}" + std::string(0x0280 - 2, ' '))).tensors().empty());
}

TEST_F(safetensors, refuses_a_broken_header) {
  expect_refused(bytes_of<std::uint64_t>({~0ULL}) + "{}", "the limit is 100000000");
  expect_refused(bytes_of<std::uint64_t>({3}) + "{}", "truncated");
  expect_refused(bytes_of<std::uint64_t>({0}) + "{}", "not valid JSON");
  expect_refused(framed(R"({"a":)"), "not valid JSON");
  expect_refused(framed(R"({"a":)" + std::string(100'000, '[')), "nests deeper");
  expect_refused(framed(R"({"a":3})"), "tensor a: \"shape\"");
  expect_refused(framed(R"({"a":{"shape":[]}})"), "tensor a: \"dtype\"");
  expect_refused(framed(R"({"__metadata__":{"a":1}})"), "__metadata__ must map");
}

TEST_F(safetensors, refuses_tensors_that_do_not_fit_the_data) {
  const auto expect = [&](const std::vector<std::string>& entries, const std::string& cause) {
    expect_refused(framed(object_of(entries), "12345678"), cause);
  };
  const std::string front = entry("a", "F32", "[1]", "[0,4]");
  expect({front, entry("a", "F32", "[1]", "[4,8]")}, "repeats the name \"a\"");
  expect({front, entry("b", "F32", "[2]", "[0,8]")}, "b overlaps another");
  expect({front, entry("b", "F32", "[2]", "[4,12]")}, "truncated: tensor b");
  expect({front}, "4 bytes after its last tensor");
  expect({entry("a", "F32", "[1]", "[4,8]")}, "a follows a gap");
  expect({entry("a", "F32", "[3]", "[0,8]")}, "takes 12 bytes");
  expect({entry("a", "F32", "[2]", "[8,0]")}, "a beginning and an end");
  expect({entry("a", "F32", "[-2]", "[0,8]")}, "whole numbers");
  expect({entry("a", "F32", "[2.0]", "[0,8]")}, "whole numbers");
  expect({entry("a", "F32", "[2]", "[0,18446744073709551615]")}, "whole numbers");
  // Four times this count wraps round to 8.
  expect({entry("a", "F32", "[4611686018427387906]", "[0,8]")}, "impossibly large");
  expect({entry("a", "F32", "[4294967296,4294967296]", "[0,0]")}, "impossibly large");
}

TEST_F(safetensors, loads_or_refuses_any_damaged_file) {
  const std::vector<tensor_header> tensors{{"fc.weight", {3, 4}}, {"fc.bias", {3}}, {"none", {0}}};
  write_safetensors(path(), tensors, {{"format", "pt"}}, count_up);
  const std::string whole = contents_of(path());
  int loaded = 0;
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    SCOPED_TRACE(seed);
    std::filesystem::remove(path());
    try {
      const auto file = open(damaged(whole, seed));
      for (const tensor_header& tensor : file.tensors())
        read(file, tensor.name, 0, element_count(tensor.dimensions));
      ++loaded;
    } catch (const error& refusal) {
      ASSERT_EQ(refusal.kind(), error_kind::bad_input);
      ASSERT_THAT(refusal.what(), StartsWith(path().string()));
    }
  }
  EXPECT_THAT(loaded, AllOf(testing::Gt(50), testing::Lt(1000)));
}

}  // namespace
}  // namespace troupe::internal
