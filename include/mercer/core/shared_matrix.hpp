// A read-only matrix that is cheap to copy and to slice, and that either borrows or shares its numbers.
#pragma once

#include <memory>
#include <mercer/core/checks.hpp>
#include <mercer/core/types.hpp>
#include <span>
#include <type_traits>
#include <utility>

namespace mercer {

template <class Scalar>
class SharedMatrix {
 public:
  SharedMatrix() = default;

  /// Owns the values.
  explicit SharedMatrix(Matrix<Scalar> values) { adopt(std::move(values)); }

  /// Borrows the values, which must outlive this and its copies.
  explicit SharedMatrix(const View<Scalar>& values) { point_at(values); }

  /// Borrows an lvalue or a view of one (Map, Ref, block), and owns anything else.
  template <DenseExpression T>
  [[nodiscard]] static SharedMatrix of(T&& values) {
    using Given = std::remove_cvref_t<T>;
    constexpr bool in_memory = (Given::Flags & Eigen::DirectAccessBit) != 0;
    constexpr bool expiring = !std::is_lvalue_reference_v<T> && std::is_base_of_v<Eigen::PlainObjectBase<Given>, Given>;
    SharedMatrix result;
    if constexpr (!std::is_same_v<ScalarOf<T>, Scalar>) {
      static_assert(std::is_same_v<ScalarOf<T>, Scalar>,
                    "mercer: the kernel and all data must have one scalar type. Convert with .cast<float>() or "
                    ".cast<double>(), or name the kernel's, as in Matern<float>.");
    } else if constexpr (expiring) {
      result.adopt(Given(std::forward<T>(values)));
    } else if constexpr (in_memory) {
      result.point_at(view_of(values));
    } else {
      result.adopt(Matrix<Scalar>(values.matrix()));
    }
    return result;
  }

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }
  [[nodiscard]] View<Scalar> view() const { return {data_, rows_, cols_, {column_stride_, row_stride_}}; }

  /// Rows start, ..., start + count − 1, without a copy. A matrix with no columns stays as it is.
  [[nodiscard]] SharedMatrix segment(Index start, Index count) const {
    SharedMatrix result = *this;
    if (cols_ == 0) return result;
    result.data_ += start * row_stride_;
    result.rows_ = count;
    return result;
  }

  /// A copy of the listed rows. A matrix with no columns stays as it is.
  [[nodiscard]] SharedMatrix select(std::span<const Index> rows) const {
    if (cols_ == 0) return *this;
    Matrix<Scalar> chosen(std::ssize(rows), cols_);
    for (Index j = 0; j < cols_; ++j) {
      for (Index i = 0; i < chosen.rows(); ++i) chosen(i, j) = data_[rows[i] * row_stride_ + j * column_stride_];
    }
    return SharedMatrix(std::move(chosen));
  }

  /// The same numbers, column-major, and safe to keep.
  [[nodiscard]] SharedMatrix owned() const {
    return cols_ == 0 || (owner_ && row_stride_ == 1) ? *this : SharedMatrix(Matrix<Scalar>(view()));
  }

 private:
  template <class Plain>
  void adopt(Plain values) {
    auto owner = std::make_shared<const Plain>(std::move(values));
    point_at(view_of(*owner));
    owner_ = std::move(owner);
  }

  void point_at(const View<Scalar>& values) {
    data_ = values.data();
    rows_ = values.rows();
    cols_ = values.cols();
    row_stride_ = values.innerStride();
    column_stride_ = values.outerStride();
  }

  std::shared_ptr<const void> owner_;
  const Scalar* data_ = nullptr;
  Index rows_ = 0;
  Index cols_ = 0;
  Index row_stride_ = 1;
  Index column_stride_ = 0;
};

}  // namespace mercer
