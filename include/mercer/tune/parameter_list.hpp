// A kernel's description as a flat list of named numbers.
#pragma once

#include <algorithm>
#include <mercer/core/errors.hpp>
#include <mercer/core/indices.hpp>
#include <mercer/core/types.hpp>
#include <mercer/kernels/description.hpp>
#include <mercer/tune/report.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace mercer::detail {

/// One number that can be tuned.
struct Slot {
  std::string kernel = {};  ///< The name of the kernel that has it.
  Index ordinal = 0;        ///< Which of several kernels of that name, counting from 1; 0 for the only one.
  Index part = -1;          ///< Numbers all the kernels in the formula.
  std::string field = {};
  std::string axis = {};  ///< As in "[2]", if the field has a number for each.
  Role role = Role::variance;
  Indices columns = {};  ///< The columns of the points that it acts on.
  double value = 0;
  double power = 1;  ///< A variance enters the kernel to this power, which is not 1 inside Matern::power.

  [[nodiscard]] std::string owner() const { return ordinal > 0 ? join_text(kernel, '#', ordinal) : kernel; }

  [[nodiscard]] bool answers_to(std::string_view name) const {
    for (const std::string& prefix : {owner(), kernel}) {
      if (name == prefix && !prefix.empty()) return true;
      if (name.starts_with(prefix + '.')) name.remove_prefix(prefix.size() + 1);
    }
    return name == field || name == field + axis;
  }
};

/// The slots of a kernel in the order of its gradient, then one for the noise.
class ParameterList {
 public:
  /// `noise_name` is empty for an estimator that has no noise.
  ParameterList(Description description, Index dimension, std::string noise_name, double noise)
      : description_(std::move(description)) {
    Indices columns = index_range(dimension);
    collect(description_, columns, 1);
    for (Slot& slot : slots_) {
      const auto first = owners_.begin();
      if (std::count(first, owners_.end(), slot.kernel) == 1) continue;
      slot.ordinal = std::count(first, first + slot.part + 1, slot.kernel);
    }
    slots_.push_back({.field = std::move(noise_name), .value = noise});
  }

  [[nodiscard]] Index size() const { return std::ssize(slots_); }
  [[nodiscard]] Index noise() const { return size() - 1; }
  [[nodiscard]] Index part_count() const { return std::ssize(owners_); }
  [[nodiscard]] const Slot& operator[](Index p) const { return slots_[p]; }
  [[nodiscard]] const Description& description() const { return description_; }

  [[nodiscard]] std::string name(Index p) const {
    const Slot& slot = slots_[p];
    return (part_count() > 1 && p != noise() ? slot.owner() + '.' : "") + slot.field + slot.axis;
  }

  [[nodiscard]] Eigen::VectorXd values() const {
    Eigen::VectorXd result(size());
    for (Index p = 0; p < size(); ++p) result(p) = slots_[p].value;
    return result;
  }

  [[nodiscard]] Description with_values(const Eigen::VectorXd& values) const {
    Description result = description_;
    const double* next = values.data();
    assign(result, next);
    return result;
  }

  [[nodiscard]] Parameters named(const Eigen::VectorXd& values) const {
    Parameters result;
    for (Index p = 0; p < size(); ++p) {
      if (!slots_[p].field.empty()) result.push_back({name(p), values(p)});
    }
    return result;
  }

  /// The slots that a name in `option` picks. Throws InvalidInput if there are none.
  [[nodiscard]] Indices picked_by(std::string_view option, std::string_view wanted) const {
    Indices result;
    for (Index p = 0; p < size(); ++p) {
      if (!wanted.empty() && slots_[p].answers_to(wanted)) result.push_back(p);
    }
    if (!result.empty()) return result;
    throw InvalidInput("tune: ", option, " has the name \"", wanted, "\", but the parameters are:\n", named(values()));
  }

  /// Variances, none of them fixed, that scale the whole kernel when they are scaled together; none if there are no
  /// such. Also fixes each variance that would only repeat another's effect, as in the second factor of a product.
  [[nodiscard]] Indices amplitudes(std::vector<bool>& fixed) const {
    Index next = 0;
    return amplitudes_of(description_, next, fixed);
  }

 private:
  void collect(const Description& description, Indices columns, double power) {
    const Index part = part_count();
    const auto tunable = [](const Field& field) { return field.role != Role::structure; };
    if (std::any_of(description.fields.begin(), description.fields.end(), tunable)) owners_.push_back(description.name);
    for (const Field& field : description.fields) {
      const Index count = field.value.size();
      if (field.name == "beta") power *= field.value[0];
      if (field.name == "columns") {
        Indices chosen;
        for (const double column : field.value.values()) {
          if (column < static_cast<double>(columns.size())) chosen.push_back(columns[static_cast<Index>(column)]);
        }
        columns = chosen;
      }
      for (Index axis = 0; axis < count && tunable(field); ++axis) {
        const bool own_column = count > 1 && count == std::ssize(columns);
        slots_.push_back({description.name, 0, part, field.name, count > 1 ? join_text('[', axis, ']') : "", field.role,
                          own_column ? Indices{columns[axis]} : columns, field.value[axis], power});
      }
    }
    for (const Description& inner : description.parts) collect(inner, columns, power);
  }

  static void assign(Description& description, const double*& next) {
    for (Field& field : description.fields) {
      if (field.role == Role::structure) continue;
      const Index count = field.value.size();
      field.value = std::vector<double>(next, next + count);
      next += count;
    }
    for (Description& inner : description.parts) assign(inner, next);
  }

  static Indices amplitudes_of(const Description& description, Index& next, std::vector<bool>& fixed) {
    std::vector<Indices> groups;
    for (const Field& field : description.fields) {
      if (field.role == Role::variance && !fixed[next]) groups.push_back({next});
      if (field.role != Role::structure) next += field.value.size();
    }
    for (const Description& inner : description.parts) groups.push_back(amplitudes_of(inner, next, fixed));
    Indices result;
    if (description.name == "+") {
      for (const Indices& group : groups) {
        if (group.empty()) return {};
        result.insert(result.end(), group.begin(), group.end());
      }
      return result;
    }
    // The groups are factors, and the largest carries the scale.
    for (const Indices& group : groups) {
      if (group.size() > result.size()) result = group;
    }
    for (const Indices& group : groups) {
      if (group.size() == 1 && group != result) fixed[group[0]] = true;
    }
    return result;
  }

  Description description_;
  std::vector<Slot> slots_;
  std::vector<std::string> owners_;
};

}  // namespace mercer::detail
