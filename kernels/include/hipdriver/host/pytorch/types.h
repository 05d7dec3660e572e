// Stand-ins for the small types of PyTorch's C++ interface: element types, scalars, devices and options.
#pragma once

#include "hipdriver/host/pytorch/lists.h"
#include "hipdriver/stand_ins/pytorch.h"
#include "hipdriver/stand_ins/pytorch_fp8.h"
#include "hipdriver/stand_ins/pytorch_templates.h"

namespace hipdriver {
template <> struct OtherLetter<pytorch::Half> { static constexpr char value = 'e'; };
template <> struct OtherLetter<pytorch::BFloat16> { static constexpr char value = 'E'; };
}  // namespace hipdriver

namespace c10 {

using hipdriver::pytorch::Half, hipdriver::pytorch::BFloat16, hipdriver::pytorch::Float8_e4m3fn, hipdriver::pytorch::Float8_e5m2,
    hipdriver::pytorch::Float8_e4m3fnuz, hipdriver::pytorch::Float8_e5m2fnuz;
using namespace hipdriver::pytorch::templates;

#define HIPDRIVER_SCALAR_TYPES(EACH)                                                                                       \
    EACH(Byte, uint8_t) EACH(Char, int8_t) EACH(Short, int16_t) EACH(Int, int32_t) EACH(Long, int64_t) EACH(Half, Half)    \
    EACH(Float, float) EACH(Double, double) EACH(ComplexFloat, float2) EACH(ComplexDouble, double2) EACH(Bool, bool)       \
    EACH(BFloat16, BFloat16) EACH(Float8_e5m2, Float8_e5m2) EACH(Float8_e4m3fn, Float8_e4m3fn) EACH(UInt16, uint16_t)      \
    EACH(Float8_e5m2fnuz, Float8_e5m2fnuz) EACH(Float8_e4m3fnuz, Float8_e4m3fnuz) EACH(UInt32, uint32_t)

// Each has the value of its letter in describe.h, by which the driver knows it.
#define HIPDRIVER_ENUMERATOR(name, T) name = hipdriver::letter<c10::impl::name>(),
#define HIPDRIVER_ALIAS(name, T) typedef T name;
namespace impl { HIPDRIVER_SCALAR_TYPES(HIPDRIVER_ALIAS) }
enum class ScalarType : char { HIPDRIVER_SCALAR_TYPES(HIPDRIVER_ENUMERATOR) Undefined = 0 };
using Dtype = ScalarType;

template <typename T> struct CppTypeToScalarType : std::integral_constant<ScalarType, ScalarType(hipdriver::letter<std::remove_cv_t<T>>())> {};
namespace impl {
template <ScalarType> struct ScalarTypeToCPPType;
template <ScalarType Type> using ScalarTypeToCPPTypeT = typename ScalarTypeToCPPType<Type>::type;
}  // namespace impl

#define HIPDRIVER_NAMES(name, T)                        \
    constexpr ScalarType k##name = ScalarType::name;    \
    template <> struct impl::ScalarTypeToCPPType<ScalarType::name> { using type = impl::name; };
HIPDRIVER_SCALAR_TYPES(HIPDRIVER_NAMES)
constexpr ScalarType kUInt8 = kByte, kInt8 = kChar, kInt16 = kShort, kInt32 = kInt, kInt64 = kLong, kFloat16 = kHalf, kFloat32 = kFloat,
                     kFloat64 = kDouble, kU8 = kByte, kI8 = kChar, kI32 = kInt, kI64 = kLong, kF16 = kHalf, kF32 = kFloat, kF64 = kDouble;

inline const char* toString(ScalarType type) {
#define HIPDRIVER_CASE(name, T) if (type == ScalarType::name) return #name;
    HIPDRIVER_SCALAR_TYPES(HIPDRIVER_CASE)
#undef HIPDRIVER_CASE
    return "Undefined";
}

inline size_t elementSize(ScalarType type) {
#define HIPDRIVER_CASE(name, T) if (type == ScalarType::name) return sizeof(T);
    HIPDRIVER_SCALAR_TYPES(HIPDRIVER_CASE)
#undef HIPDRIVER_CASE
    return 0;
}

inline bool isFloatingType(ScalarType type) { return type != ScalarType::Undefined && strchr("fdeEmnMN", char(type)); }
inline bool isReducedFloatingType(ScalarType type) { return isFloatingType(type) && elementSize(type) < 4; }
inline ScalarType toOpMathType(ScalarType type) { return isReducedFloatingType(type) ? kFloat : type; }
inline ScalarType toAccumulateType(ScalarType type, bool) { return isFloatingType(type) ? toOpMathType(type) : kLong; }
inline std::ostream& operator<<(std::ostream& out, ScalarType type) { return out << toString(type); }

// What dtype() and type() return.
struct TypeMeta {
    ScalarType type;
    bool is_on_device = true;

    operator ScalarType() const { return type; }
    ScalarType toScalarType() const { return type; }
    ScalarType scalarType() const { return type; }
    size_t itemsize() const { return elementSize(type); }
    const char* name() const { return c10::toString(type); }
    bool is_cuda() const { return is_on_device; }
};

// A number of any type.
class Scalar {
public:
    template <typename T, typename = std::enable_if_t<std::is_convertible_v<T, float> && !std::is_enum_v<T>>> Scalar(T value) {
        if constexpr (std::is_integral_v<T>) real_ = whole_ = value, type_ = std::is_same_v<T, bool> ? kBool : kLong;
        else if constexpr (std::is_floating_point_v<T>) real_ = value;
        else real_ = float(value);
    }
    Scalar() : Scalar(0) {}

    template <typename T> T to() const {
        if constexpr (std::is_integral_v<T>) return isFloatingPoint() ? T(real_) : T(whole_);
        else return T(real_);
    }

    double toDouble() const { return to<double>(); }
    float toFloat() const { return to<float>(); }
    Half toHalf() const { return to<Half>(); }
    BFloat16 toBFloat16() const { return to<BFloat16>(); }
    int64_t toLong() const { return to<int64_t>(); }
    int toInt() const { return to<int>(); }
    bool toBool() const { return to<bool>(); }
    ScalarType type() const { return type_; }
    bool isFloatingPoint() const { return type_ == kDouble; }
    bool isIntegral(bool or_bool) const { return type_ == kLong || (or_bool && type_ == kBool); }

    // Returns the type of a tensor that is made from it, if nothing says otherwise.
    ScalarType usual_type() const { return isFloatingPoint() ? kFloat : type_; }

private:
    double real_ = 0;
    int64_t whole_ = 0;
    ScalarType type_ = kDouble;
};

enum class DeviceType { CPU, CUDA, HIP = CUDA };
constexpr DeviceType kCPU = DeviceType::CPU, kCUDA = DeviceType::CUDA, kHIP = DeviceType::HIP;
using DeviceIndex = int8_t;

struct Device {
    Device(DeviceType type, int = 0) : kind(type) {}
    Device(const char* name) : kind(strcmp(name, "cpu") == 0 ? kCPU : kCUDA) {}
    DeviceType type() const { return kind; }
    DeviceIndex index() const { return is_cuda() ? 0 : -1; }
    bool is_cuda() const { return kind == kCUDA; }
    bool is_cpu() const { return kind == kCPU; }
    friend bool operator==(Device p, Device q) { return p.kind == q.kind; }
    friend bool operator!=(Device p, Device q) { return p.kind != q.kind; }
    friend std::ostream& operator<<(std::ostream& out, Device device) { return out << (device.is_cuda() ? "cuda:0" : "cpu"); }

private:
    DeviceType kind;
};

enum class MemoryFormat { Contiguous, Preserve, ChannelsLast, ChannelsLast3d };
enum class Layout { Strided };
constexpr Layout kStrided = Layout::Strided;

struct TensorOptions {
    optional<ScalarType> given_type;
    optional<Device> given_device;
    optional<MemoryFormat> given_format;

    TensorOptions() = default;
    TensorOptions(ScalarType type) : given_type(type) {}
    TensorOptions(TypeMeta type) : given_type(type) {}
    TensorOptions(Device device) : given_device(device) {}
    TensorOptions(DeviceType device) : given_device(device) {}
    TensorOptions(MemoryFormat format) : given_format(format) {}
    TensorOptions(optional<ScalarType> type, optional<Device> device, optional<MemoryFormat> format = {})
        : given_type(type), given_device(device), given_format(format) {}

    TypeMeta dtype() const { return {given_type.value_or(kFloat)}; }
    Device device() const { return given_device.value_or(kCPU); }
    TensorOptions dtype(ScalarType type) const { return merge_in(type); }
    TensorOptions device(Device device, int = 0) const { return merge_in(device); }
    TensorOptions requires_grad(bool) const { return *this; }
    TensorOptions layout(Layout) const { return *this; }
    TensorOptions memory_format(MemoryFormat format) const { return merge_in(format); }
    TensorOptions merge_in(TensorOptions other) const {
        return {other.given_type ? other.given_type : given_type, other.given_device ? other.given_device : given_device,
                other.given_format ? other.given_format : given_format};
    }
    friend std::ostream& operator<<(std::ostream& out, TensorOptions options) { return out << options.dtype() << " on " << options.device(); }
};

inline TensorOptions dtype(ScalarType type) { return type; }
inline TensorOptions device(Device device) { return device; }

template <typename T> constexpr T ceil_div(T count, T size) { return (count + size - 1) / size; }
template <typename T> constexpr T round_up(T count, T size) { return ceil_div(count, size) * size; }

}  // namespace c10

#undef HIPDRIVER_ENUMERATOR
#undef HIPDRIVER_ALIAS
#undef HIPDRIVER_NAMES

template <> struct std::numeric_limits<c10::Float8_e4m3fn> : hipdriver::standard::numeric_limits<c10::Float8_e4m3fn> {};
template <> struct std::numeric_limits<c10::Float8_e4m3fnuz> : hipdriver::standard::numeric_limits<c10::Float8_e4m3fnuz> {};
