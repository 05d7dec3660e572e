// A stand-in for torch::Tensor, so that a PyTorch extension compiles without PyTorch. It has shapes, views and copies,
// and no arithmetic.
#pragma once

#include "hipdriver/host/pytorch/macros.h"
#include "hipdriver/host/pytorch/storage.h"

namespace c10 {

class Tensor {
public:
    Tensor() = default;
    Tensor(const Tensor&) = default;  // With no move, one that was moved from still has a state.
    Tensor& operator=(const Tensor&) = default;

    static Tensor allocate(IntArrayRef sizes, IntArrayRef strides, TensorOptions options, Place at) {
        const auto storage = std::make_shared<Storage>(span(sizes, strides, at) * options.dtype().itemsize(), options.device(), at);
        return Tensor(State{storage, 0, {options.dtype(), options.device()}, sizes, strides});
    }

    // Returns a tensor in memory that someone else owns.
    static Tensor borrow(void* data, IntArrayRef sizes, IntArrayRef strides, TensorOptions options) {
        const auto storage = std::make_shared<Storage>(data, span(sizes, strides, Place()) * options.dtype().itemsize());
        return Tensor(State{storage, 0, {options.dtype(), options.device()}, sizes, strides});
    }

    static IntArrayRef packed_strides(const IntArrayRef& sizes, optional<MemoryFormat> format = {}, Place at = Place()) {
        if (!suits(format, sizes.size())) throw Error(at, str("a tensor of ", sizes.size(), " dimensions cannot have its channels last"));
        IntArrayRef axes = sizes, strides = sizes;
        std::iota(axes.begin(), axes.end(), 0);
        if (dims_for(format)) std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
        int64_t step = 1;
        for (size_t place = axes.size(); place-- > 0; step *= std::max<int64_t>(sizes[axes[place]], 1)) strides[axes[place]] = step;
        return strides;
    }

    // What it is

    bool defined() const { return self->storage != nullptr; }
    int64_t dim() const { return self->sizes.size(); }
    int64_t ndimension() const { return dim(); }
    int64_t numel() const { return defined() ? multiply_integers(self->sizes) : 0; }
    const IntArrayRef& sizes() const { return self->sizes; }
    const IntArrayRef& strides() const { return self->strides; }
    int64_t size(int64_t axis, Place at = Place()) const { return self->sizes[wrapped(axis, dim(), at)]; }
    int64_t stride(int64_t axis, Place at = Place()) const { return self->strides[wrapped(axis, dim(), at)]; }
    int64_t element_size() const { return dtype().itemsize(); }
    int64_t itemsize() const { return element_size(); }
    size_t nbytes() const { return numel() * element_size(); }
    int64_t storage_offset() const { return self->offset; }

    TensorOptions options() const { return self->options; }
    TypeMeta dtype() const { return self->options.dtype(); }
    TypeMeta type() const { return {scalar_type(), is_cuda()}; }
    ScalarType scalar_type() const { return dtype(); }
    bool is_floating_point() const { return isFloatingType(scalar_type()); }
    Device device() const { return self->options.device(); }
    int64_t get_device() const { return device().index(); }
    bool is_cuda() const { return device().is_cuda(); }
    bool is_hip() const { return is_cuda(); }
    bool is_cpu() const { return device().is_cpu(); }
    bool is_sparse() const { return false; }
    bool requires_grad() const { return false; }
    Layout layout() const { return kStrided; }
    bool is_same_size(const Tensor& other) const { return self->sizes == other.self->sizes; }

    bool is_contiguous(MemoryFormat format = MemoryFormat::Contiguous) const {
        if (!suits(format, dim())) return false;
        const IntArrayRef packed = packed_strides(self->sizes, format);
        for (int64_t axis = 0; axis < dim(); ++axis)
            if (self->sizes[axis] > 1 && self->strides[axis] != packed[axis]) return numel() == 0;
        return true;
    }

    MemoryFormat suggest_memory_format(bool = false) const {
        for (MemoryFormat format : {MemoryFormat::ChannelsLast, MemoryFormat::ChannelsLast3d})
            if (is_contiguous(format) && self->strides != packed_strides(self->sizes)) return format;
        return MemoryFormat::Contiguous;
    }

    // Its memory

    void* data_ptr() const { return address(); }
    void* mutable_data_ptr() const { return address(); }
    const void* const_data_ptr() const { return address(); }

    template <typename T> T* data_ptr(Place at = Place()) const {
        const ScalarType wanted = CppTypeToScalarType<T>::value;
        if (wanted != scalar_type()) throw Error(at, str("expected scalar type ", wanted, " but found ", scalar_type()));
        return reinterpret_cast<T*>(address());
    }

    template <typename T> T* data(Place at = Place()) const { return data_ptr<T>(at); }
    template <typename T> T* mutable_data_ptr(Place at = Place()) const { return data_ptr<T>(at); }
    template <typename T> const T* const_data_ptr(Place at = Place()) const { return data_ptr<T>(at); }

    template <typename T, size_t Axes, template <typename> class Traits = DefaultPtrTraits, typename Index = int64_t>
    GenericPackedTensorAccessor<T, Axes, Traits, Index> packed_accessor(Place at = Place()) const {
        if (dim() != Axes) throw Error(at, str("the accessor expects ", Axes, " dimensions, and the tensor has ", dim()));
        return {data_ptr<T>(at), self->sizes.data(), self->strides.data()};
    }

    template <typename T, size_t Axes, template <typename> class Traits = DefaultPtrTraits> auto packed_accessor64(Place at = Place()) const {
        return packed_accessor<T, Axes, Traits, int64_t>(at);
    }

    template <typename T, size_t Axes, template <typename> class Traits = DefaultPtrTraits> auto packed_accessor32(Place at = Place()) const {
        if (numel() > INT32_MAX) throw Error(at, "the tensor has too many elements for packed_accessor32");
        return packed_accessor<T, Axes, Traits, int32_t>(at);
    }

    // Views

    Tensor as_strided(IntArrayRef sizes, IntArrayRef strides, optional<int64_t> offset = {}) const {
        return Tensor(State{self->storage, offset.value_or(self->offset), self->options, sizes, strides});
    }

    Tensor detach() const { return Tensor(*self); }
    Tensor expand_as(const Tensor& other, Place at = Place()) const { return expand(other.self->sizes, at); }
    Tensor view_as(const Tensor& other, Place at = Place()) const { return view(other.self->sizes, at); }
    Tensor reshape_as(const Tensor& other, Place at = Place()) const { return reshape(other.self->sizes, at); }
    Tensor t() const { return dim() < 2 ? detach() : transpose(0, 1); }
    Tensor operator[](int64_t index) const { return select(0, index); }

    Tensor view(IntArrayRef sizes, Place at = Place()) const {
        const int64_t known = std::abs(multiply_integers(sizes));
        std::replace(sizes.begin(), sizes.end(), int64_t(-1), known ? numel() / known : 0);
        if (multiply_integers(sizes) != numel()) throw Error(at, str("the shape ", sizes, " does not suit ", numel(), " elements"));
        if (sizes == self->sizes) return detach();
        if (!is_contiguous()) hipdriver::host::give_up("takes a view with another shape of a tensor that is not contiguous", at);
        return as_strided(sizes, packed_strides(sizes));
    }

    Tensor reshape(IntArrayRef sizes, Place at = Place()) const { return sizes == self->sizes ? detach() : contiguous(MemoryFormat::Contiguous, at).view(sizes, at); }

    Tensor flatten(int64_t first = 0, int64_t last = -1, Place at = Place()) const {
        if (dim() == 0) return view({1}, at);
        first = wrapped(first, dim(), at);
        last = wrapped(last, dim(), at);
        IntArrayRef sizes = self->sizes;
        sizes[first] = multiply_integers(self->sizes.slice(first, last + 1 - first));
        sizes.erase(sizes.begin() + first + 1, sizes.begin() + last + 1);
        return reshape(sizes, at);
    }

    Tensor permute(IntArrayRef axes, Place at = Place()) const {
        Tensor view = detach();
        for (int64_t axis = 0; axis < dim(); ++axis) {
            view.self->sizes[axis] = size(axes.at(axis), at);
            view.self->strides[axis] = stride(axes.at(axis), at);
        }
        return view;
    }

    Tensor transpose(int64_t first, int64_t second, Place at = Place()) const {
        IntArrayRef axes = self->sizes;
        std::iota(axes.begin(), axes.end(), 0);
        std::swap(axes[wrapped(first, dim(), at)], axes[wrapped(second, dim(), at)]);
        return permute(axes, at);
    }

    Tensor slice(int64_t axis, int64_t start, int64_t end = INT64_MAX, int64_t step = 1, Place at = Place()) const {
        axis = wrapped(axis, dim(), at);
        const auto clamped = [&](int64_t index) { return std::clamp<int64_t>(index < 0 ? index + self->sizes[axis] : index, 0, self->sizes[axis]); };
        Tensor view = detach();
        view.self->offset += clamped(start) * self->strides[axis];
        view.self->sizes[axis] = ceil_div(std::max<int64_t>(clamped(end) - clamped(start), 0), step);
        view.self->strides[axis] *= step;
        return view;
    }

    Tensor narrow(int64_t axis, int64_t start, int64_t length, Place at = Place()) const {
        if (start < 0) start += size(axis, at);
        if (start < 0 || length < 0 || start + length > size(axis, at)) throw Error(at, "narrow goes past the end of the tensor");
        return slice(axis, start, start + length, 1, at);
    }

    Tensor select(int64_t axis, int64_t index, Place at = Place()) const { return narrow(axis, index, 1, at).squeeze(axis, at); }

    Tensor squeeze(int64_t axis, Place at = Place()) const {
        axis = wrapped(axis, dim(), at);
        Tensor view = detach();
        if (self->sizes[axis] == 1) {
            view.self->sizes.erase(view.self->sizes.begin() + axis);
            view.self->strides.erase(view.self->strides.begin() + axis);
        }
        return view;
    }

    Tensor squeeze() const {
        Tensor view = detach();
        for (int64_t axis = dim(); axis-- > 0;) view = view.squeeze(axis);
        return view;
    }

    Tensor unsqueeze(int64_t axis, Place at = Place()) const {
        axis = wrapped(axis, dim() + 1, at);
        Tensor view = detach();
        view.self->sizes.insert(view.self->sizes.begin() + axis, 1);
        view.self->strides.insert(view.self->strides.begin() + axis, axis < dim() ? self->sizes[axis] * self->strides[axis] : 1);
        return view;
    }

    Tensor expand(IntArrayRef sizes, Place at = Place()) const {
        Tensor view = detach();
        while (view.dim() < int64_t(sizes.size())) view = view.unsqueeze(0);
        for (int64_t axis = 0; axis < view.dim(); ++axis) {
            if (sizes.at(axis) == -1 || sizes[axis] == view.self->sizes[axis]) continue;
            if (view.self->sizes[axis] != 1) throw Error(at, str("a tensor of ", self->sizes, " cannot be expanded to ", sizes));
            view.self->sizes[axis] = sizes[axis];
            view.self->strides[axis] = 0;
        }
        return view;
    }

    // New tensors, and copies

    Tensor new_empty(IntArrayRef sizes, TensorOptions options = {}, Place at = Place()) const {
        return allocate(sizes, packed_strides(sizes, options.given_format, at), self->options.merge_in(options), at);
    }

    Tensor new_full(IntArrayRef sizes, Scalar value, TensorOptions options = {}, Place at = Place()) const {
        return new_empty(sizes, options, at).fill_(value, at);
    }

    Tensor new_zeros(IntArrayRef sizes, TensorOptions options = {}, Place at = Place()) const { return new_full(sizes, 0, options, at); }
    Tensor new_ones(IntArrayRef sizes, TensorOptions options = {}, Place at = Place()) const { return new_full(sizes, 1, options, at); }

    // A tensor with no gaps passes its strides on, as in PyTorch.
    Tensor like(TensorOptions options, optional<MemoryFormat> format, Place at) const {
        if (!format) format = options.given_format;
        const bool keeps_strides = format.value_or(MemoryFormat::Preserve) == MemoryFormat::Preserve && is_dense();
        return allocate(self->sizes, keeps_strides ? self->strides : packed_strides(self->sizes, format, at), self->options.merge_in(options), at);
    }

    Tensor clone(optional<MemoryFormat> format = {}, Place at = Place()) const { return like({}, format, at).copy_(*this, false, at); }
    Tensor contiguous(MemoryFormat format = MemoryFormat::Contiguous, Place at = Place()) const { return is_contiguous(format) ? *this : clone(format, at); }
    Tensor cpu(Place at = Place()) const { return to(kCPU, at); }
    Tensor cuda(Place at = Place()) const { return to(kCUDA, at); }
    Tensor toType(ScalarType type, Place at = Place()) const { return to(type, at); }
    Tensor type_as(const Tensor& other, Place at = Place()) const { return to(other.self->options, at); }
    Tensor to(Device device, ScalarType type, Place at = Place()) const { return to(TensorOptions(type, device), at); }

    Tensor to(TensorOptions options, Place at = Place()) const {
        options = self->options.merge_in(options);
        const bool keeps_format = options.given_format.value_or(MemoryFormat::Preserve) == MemoryFormat::Preserve || options.given_format == suggest_memory_format();
        if (options.dtype().type == scalar_type() && options.device() == device() && keeps_format) return *this;
        return like(options, {}, at).copy_(*this, false, at);
    }

    template <typename T> T item(Place at = Place()) const {
        if (numel() != 1) throw Error(at, str("a tensor of ", numel(), " elements is no scalar"));
        return *to(kCPU, CppTypeToScalarType<T>::value, at).template data_ptr<T>();
    }

    Scalar item(Place at = Place()) const { return is_floating_point() ? Scalar(item<double>(at)) : Scalar(item<int64_t>(at)); }

    // Changes in place

    const Tensor& resize_(IntArrayRef sizes, optional<MemoryFormat> format = {}, Place at = Place()) const {
        if (!defined()) throw Error(at, "a tensor that is not there cannot be resized");
        if (sizes == self->sizes && !format) return *this;
        self->strides = packed_strides(sizes, format, at);
        self->sizes = sizes;
        const size_t bytes = (self->offset + span(sizes, self->strides, at)) * element_size();
        if (bytes > self->storage->size) self->storage->grow(bytes, device(), at);
        return *this;
    }

    const Tensor& resize_as_(const Tensor& other, Place at = Place()) const { return resize_(other.self->sizes, {}, at); }
    const Tensor& squeeze_(int64_t axis, Place at = Place()) const { return *self = *squeeze(axis, at).self, *this; }
    const Tensor& unsqueeze_(int64_t axis, Place at = Place()) const { return *self = *unsqueeze(axis, at).self, *this; }
    const Tensor& zero_(Place at = Place()) const { return fill_(0, at); }

    const Tensor& fill_(Scalar value, Place at = Place()) const {
        const uint64_t pattern = repeated(value, at);
        if (!is_dense()) return copy_(new_full(self->sizes, value, {}, at), false, at);
        if (is_cuda()) hipdriver::host::fill(address(), nbytes(), pattern, nbytes(), 1, c10::cuda::getCurrentCUDAStream(), at);
        else for (size_t byte = 0, end = nbytes(); byte < end; byte += 8) memcpy(address() + byte, &pattern, std::min<size_t>(end - byte, 8));
        return *this;
    }

    const Tensor& copy_(const Tensor& other, bool = false, Place at = Place()) const {
        const Tensor source = other.expand(self->sizes, at);
        const cudaStream_t stream = c10::cuda::getCurrentCUDAStream();
        if (numel() == 0) return *this;
        if (source.scalar_type() == scalar_type() && source.self->strides == self->strides && is_dense()) {
            hipdriver::host::copy(address(), nbytes(), source.address(), nbytes(), nbytes(), 1, stream, is_cpu() || source.is_cpu(), at);
        } else if (is_cuda() && source.is_cuda()) {
            hipdriver::host::Numbers numbers = layout_numbers(), of_source = source.layout_numbers();
            numbers.insert(numbers.end(), of_source.begin(), of_source.end());
            numbers.push_back(hipdriver::host::number_of(stream));
            hipdriver::host::ask("convert", at, numbers);
        } else if (other.is_dense() && is_dense()) {
            copy_(like(kCUDA, {}, at).copy_(other.cuda(at), false, at), false, at);
        } else if (other.is_cuda() && is_dense()) {
            copy_(other.contiguous(MemoryFormat::Contiguous, at), false, at);
        } else if (other.is_dense() && is_cuda()) {
            copy_(other.cuda(at), false, at);
        } else {
            hipdriver::host::give_up("copies a tensor on the host that has gaps", at);
        }
        return *this;
    }

    // Returns the address, the type, the sizes and the strides, which is how the driver knows a tensor.
    hipdriver::host::Numbers layout_numbers() const {
        hipdriver::host::Numbers numbers{hipdriver::host::number_of(address()), char(scalar_type())};
        numbers.insert(numbers.end(), self->sizes.begin(), self->sizes.end());
        numbers.insert(numbers.end(), self->strides.begin(), self->strides.end());
        return numbers;
    }

private:
    // As in PyTorch, a copy of a Tensor is the same tensor, and sees a change of its sizes. A view is another.
    struct State {
        std::shared_ptr<Storage> storage;
        int64_t offset = 0;  // In elements.
        TensorOptions options;
        IntArrayRef sizes, strides;
    };

    explicit Tensor(const State& state) : self(std::make_shared<State>(state)) {}

    char* address() const { return defined() ? self->storage->data + self->offset * element_size() : nullptr; }
    static int64_t wrapped(int64_t axis, int64_t count, Place at) { return maybe_wrap_dim(axis, count, false, at); }

    // Returns the number of dimensions that a format with the channels last is for, and 0 for any other.
    static size_t dims_for(optional<MemoryFormat> format) { return format == MemoryFormat::ChannelsLast ? 4 : format == MemoryFormat::ChannelsLast3d ? 5 : 0; }
    static bool suits(optional<MemoryFormat> format, size_t dims) { return dims_for(format) == 0 || dims_for(format) == dims; }

    // Returns the number of elements from the first to the last.
    static int64_t span(const IntArrayRef& sizes, const IntArrayRef& strides, Place at) {
        int64_t count = multiply_integers(sizes) > 0;
        for (size_t axis = 0; axis < sizes.size(); ++axis) {
            if (sizes[axis] < 0) throw Error(at, str("a tensor cannot have the sizes ", sizes));
            if (count) count += (sizes[axis] - 1) * strides[{axis, at}];
        }
        return count;
    }

    // Returns whether it is contiguous in some order of its axes.
    bool is_dense() const {
        IntArrayRef axes = self->sizes;
        std::iota(axes.begin(), axes.end(), 0);
        std::sort(axes.begin(), axes.end(), [&](int64_t p, int64_t q) { return self->strides[p] > self->strides[q]; });
        return permute(axes).is_contiguous();
    }

    // Returns eight bytes that hold the value, in this tensor's type, as often as it fits.
    uint64_t repeated(Scalar scalar, Place at) const {
        const double value = scalar.toDouble();
        const auto repeat = [](auto element) {
            std::array<decltype(element), 8 / sizeof element> elements;
            elements.fill(element);
            return hipdriver::bit_cast<uint64_t>(elements);
        };
        if (value == 0) return 0;
        switch (scalar_type()) {
            case kDouble: return repeat(value);
            case kFloat: return repeat(float(value));
            case kHalf: return repeat(__half(value));
            case kBFloat16: return repeat(__nv_bfloat16(value));
            case kLong: return repeat(value >= 0x1p63 ? INT64_MAX : scalar.toLong());
            case kInt: case kUInt32: return repeat(uint32_t(int64_t(value)));
            case kShort: case kUInt16: return repeat(uint16_t(int64_t(value)));
            case kChar: case kByte: case kBool: return repeat(uint8_t(int64_t(value)));
            default: hipdriver::host::give_up("fills a tensor of an fp8 or a complex type", at);
        }
    }

    std::shared_ptr<State> self = std::make_shared<State>();
};

using TensorBase = Tensor;
using TensorList = ArrayRef<Tensor>;

inline optional<Device> device_of(const Tensor& tensor) { return tensor.device(); }
inline int64_t maybe_wrap_dim(int64_t axis, const Tensor& tensor, Place at = Place()) { return maybe_wrap_dim(axis, tensor.dim(), true, at); }

}  // namespace c10
