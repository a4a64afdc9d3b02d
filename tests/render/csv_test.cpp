#include "render/csv.h"

#include <gtest/gtest.h>

namespace octavo {
namespace {

TEST(Csv, QuotesTextAndDefusesFormulas) {
  EXPECT_EQ(csv_row({"a,\"b\"", "=1+1", " @x", "a-b", "", -1.5, 7}),
            "\"a,\"\"b\"\"\",\"'=1+1\",\"' @x\",\"a-b\",\"\",-1.5,7\r\n");
}

}  // namespace
}  // namespace octavo
