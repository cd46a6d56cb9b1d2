// Small vectors, matrices and boxes, for host and device.

#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#ifdef __CUDACC__
#define SPLATD_HD __host__ __device__ __forceinline__
#define SPLATD_UNROLL _Pragma("unroll")
#else
#define SPLATD_HD inline __attribute__((always_inline))
#define SPLATD_UNROLL _Pragma("GCC unroll 48")
#endif

namespace splatd {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Where either argument is NaN, these return the first.
template <typename T>
SPLATD_HD constexpr T Min(T a, T b) {
  return b < a ? b : a;
}
template <typename T>
SPLATD_HD constexpr T Max(T a, T b) {
  return b > a ? b : a;
}
// NaN becomes `low`.
template <typename T>
SPLATD_HD constexpr T Clamp(T x, T low, T high) {
  return Min(high, Max(low, x));
}
template <typename T>
SPLATD_HD constexpr T Lerp(T a, T b, float t) {
  return a + (b - a) * t;
}
template <typename T>
SPLATD_HD constexpr T DivideUp(T a, T b) {
  return (a + b - 1) / b;
}
template <typename T>
SPLATD_HD constexpr T RoundUp(T a, T multiple) {
  return DivideUp(a, multiple) * multiple;
}

template <typename T>
struct Vec3 {
  T x, y, z;

  SPLATD_HD constexpr T& operator[](int axis) { return axis == 0 ? x : axis == 1 ? y : z; }
  SPLATD_HD constexpr T operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  template <typename U>
  SPLATD_HD constexpr Vec3<U> As() const {
    return {static_cast<U>(x), static_cast<U>(y), static_cast<U>(z)};
  }

  bool operator==(const Vec3&) const = default;
  SPLATD_HD constexpr Vec3 operator-() const { return {-x, -y, -z}; }
  SPLATD_HD constexpr Vec3 operator+(Vec3 b) const { return {x + b.x, y + b.y, z + b.z}; }
  SPLATD_HD constexpr Vec3 operator-(Vec3 b) const { return {x - b.x, y - b.y, z - b.z}; }
  SPLATD_HD constexpr Vec3 operator*(T s) const { return {x * s, y * s, z * s}; }
  SPLATD_HD constexpr Vec3 operator/(T s) const { return {x / s, y / s, z / s}; }
  SPLATD_HD constexpr Vec3& operator+=(Vec3 b) { return *this = *this + b; }
};
using Vec3f = Vec3<float>;
using Vec3d = Vec3<double>;

template <typename T>
SPLATD_HD constexpr T Dot(Vec3<T> a, Vec3<T> b) {
  return a.x * b.x + a.y * b.y + a.z * b.z;
}
template <typename T>
SPLATD_HD constexpr Vec3<T> Cross(Vec3<T> a, Vec3<T> b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
template <typename T>
SPLATD_HD T Length(Vec3<T> a) {
  return std::sqrt(Dot(a, a));
}
template <typename T>
SPLATD_HD Vec3<T> Normalize(Vec3<T> a) {
  return a / Length(a);
}
template <typename T>
SPLATD_HD constexpr Vec3<T> Min(Vec3<T> a, Vec3<T> b) {
  return {Min(a.x, b.x), Min(a.y, b.y), Min(a.z, b.z)};
}
template <typename T>
SPLATD_HD constexpr Vec3<T> Max(Vec3<T> a, Vec3<T> b) {
  return {Max(a.x, b.x), Max(a.y, b.y), Max(a.z, b.z)};
}
template <typename T>
SPLATD_HD Vec3<T> Abs(Vec3<T> a) {
  return {std::fabs(a.x), std::fabs(a.y), std::fabs(a.z)};
}
template <typename T>
SPLATD_HD constexpr T MaxComponent(Vec3<T> a) {
  return Max(a.x, Max(a.y, a.z));
}
template <typename T>
bool IsFinite(Vec3<T> a) {
  return std::isfinite(a.x) && std::isfinite(a.y) && std::isfinite(a.z);
}

template <typename T>
struct Mat3 {
  Vec3<T> rows[3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};

  bool operator==(const Mat3&) const = default;
  SPLATD_HD constexpr Vec3<T> Column(int i) const { return {rows[0][i], rows[1][i], rows[2][i]}; }
  SPLATD_HD constexpr Mat3 Transposed() const { return {{Column(0), Column(1), Column(2)}}; }
  template <typename U>
  SPLATD_HD constexpr Mat3<U> As() const {
    return {{rows[0].template As<U>(), rows[1].template As<U>(), rows[2].template As<U>()}};
  }
  SPLATD_HD constexpr T Determinant() const { return Dot(Cross(rows[0], rows[1]), rows[2]); }
  SPLATD_HD constexpr Mat3 Inverse() const {
    const Mat3 cofactors = {
        {Cross(rows[1], rows[2]), Cross(rows[2], rows[0]), Cross(rows[0], rows[1])}};
    return cofactors.Transposed() * (1 / Determinant());
  }
  SPLATD_HD constexpr Mat3 operator*(T s) const {
    return {{rows[0] * s, rows[1] * s, rows[2] * s}};
  }
  SPLATD_HD constexpr Vec3<T> operator*(Vec3<T> v) const {
    return {Dot(rows[0], v), Dot(rows[1], v), Dot(rows[2], v)};
  }
  SPLATD_HD constexpr Mat3 operator*(const Mat3& b) const {
    const Mat3 t = b.Transposed();
    return {{t * rows[0], t * rows[1], t * rows[2]}};
  }
};
using Mat3f = Mat3<float>;
using Mat3d = Mat3<double>;

struct Quat {
  float w = 1, x = 0, y = 0, z = 0;

  bool operator==(const Quat&) const = default;
};

// The rotation of a unit quaternion.
SPLATD_HD constexpr Mat3f ToMatrix(Quat q) {
  const auto [w, x, y, z] = q;
  return {{{1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)},
           {2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)},
           {2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)}}};
}

// An axis-aligned box; empty at first.
template <typename T>
struct Box {
  Vec3<T> min = {kInfinity, kInfinity, kInfinity};
  Vec3<T> max = {-kInfinity, -kInfinity, -kInfinity};

  bool operator==(const Box&) const = default;
  SPLATD_HD constexpr bool empty() const { return min.x > max.x; }
  SPLATD_HD constexpr Vec3<T> center() const { return (min + max) / 2; }
  SPLATD_HD constexpr Vec3<T> size() const { return max - min; }
  SPLATD_HD constexpr void Add(Vec3<T> point) { *this = {Min(min, point), Max(max, point)}; }
  SPLATD_HD constexpr void Add(const Box& box) { *this = {Min(min, box.min), Max(max, box.max)}; }
};
using Boxf = Box<float>;
using Boxd = Box<double>;

template <typename T>
constexpr int LongestAxis(const Box<T>& box) {
  const Vec3<T> size = box.size();
  return size.x >= Max(size.y, size.z) ? 0 : size.y >= size.z ? 1 : 2;
}

// A rectangle of pixels, from the top left.
struct Rect {
  int x = 0, y = 0, width = 0, height = 0;

  bool operator==(const Rect&) const = default;
  SPLATD_HD constexpr int right() const { return x + width; }
  SPLATD_HD constexpr int bottom() const { return y + height; }
  SPLATD_HD constexpr int64_t area() const { return int64_t{width} * height; }
};

SPLATD_HD constexpr Rect Intersect(const Rect& a, const Rect& b) {
  const int x = Max(a.x, b.x), y = Max(a.y, b.y);
  return {x, y, Max(0, Min(a.right(), b.right()) - x), Max(0, Min(a.bottom(), b.bottom()) - y)};
}

}  // namespace splatd
