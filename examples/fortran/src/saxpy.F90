module vectors
  use, intrinsic :: iso_c_binding
  implicit none
contains
  subroutine saxpy(n, a, x, y) bind(c)
    integer(c_int), value :: n
    real(c_float), value :: a
    real(c_float), intent(in) :: x(n)
    real(c_float), intent(inout) :: y(n)
    y = y + a * x
  end subroutine
end module
