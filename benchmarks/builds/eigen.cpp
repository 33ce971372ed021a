// The yardstick for compile times: a program that uses only Eigen's LLT.
#include <Eigen/Dense>
#include <iostream>

int main() {
  const Eigen::MatrixXd X = Eigen::MatrixXd::Random(20, 20);
  const Eigen::MatrixXd K = X * X.transpose() + Eigen::MatrixXd::Identity(20, 20);
  const Eigen::VectorXd c = K.llt().solve(X.col(0));
  std::cout << c.sum() << '\n';
}
