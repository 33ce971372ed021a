#include <mercer/linalg/streaming_qr.hpp>

#include "support/test.hpp"

namespace mercer::test::qr {

using Eigen::MatrixXd;

MatrixXd streamed_triangle(const MatrixXd& A, Index block) {
  MatrixXd R = MatrixXd::Zero(A.cols(), A.cols());
  for (Index start = 0; start < A.rows(); start += block) {
    MatrixXd rows = A.middleRows(start, std::min(block, A.rows() - start));
    linalg::add_rows_to_triangle(R, rows);
  }
  return R;
}

TEST_CASE("a streaming QR keeps the Gram matrix of its rows", "[linalg]") {
  const Index columns = GENERATE(1, 7, 24, 25, 83);
  MatrixXd A = random_normal(131, columns, 1);
  if (columns > 5) {
    A.col(2).setZero();
    A.col(4) = A.col(1);
  }
  const MatrixXd R = streamed_triangle(A, GENERATE(1, 50, 131));
  CHECK(R.isUpperTriangular(0));
  CHECK(relative_error(linalg::product<double>(R.transpose(), R), linalg::product<double>(A.transpose(), A)) < 1e-14);
}

TEST_CASE("a streaming QR keeps it when its panels have panels", "[linalg]") {
  const MatrixXd A = random_normal(210, 801, 1);
  const MatrixXd R = streamed_triangle(A, 200);
  CHECK(R.isUpperTriangular(0));
  CHECK(relative_error(linalg::product<double>(R.transpose(), R), linalg::product<double>(A.transpose(), A)) < 1e-14);
}

TEST_CASE("a streaming QR sees what a Gram matrix rounds away", "[linalg]") {
  // Läuchli's matrix, a row of ones over δI, has the pivots δ √((j + 1) / j) after the first.
  constexpr double delta = 1e-10;
  MatrixXd A(41, 40);
  A << MatrixXd::Ones(1, 40), delta * MatrixXd::Identity(40, 40);
  const MatrixXd R = streamed_triangle(A, 13);
  for (int j = 1; j < 40; ++j) {
    CHECK(relative_error(std::abs(R(j, j)), delta * std::sqrt((j + 1.0) / j)) < 1e-4);  // 40 roundings, over δ
  }
}

}  // namespace mercer::test::qr
